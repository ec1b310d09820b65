%% Processes, messages, garbage and an exception with its stack.
-module(work).
-export([main/0]).

main() ->
    Parent = self(),
    Sum = fun(K) -> lists:sum(lists:sort([N * K rem 1009 || N <- lists:seq(1, 2000)])) end,
    Workers = [spawn(fun() -> Parent ! {self(), Sum(K)} end) || K <- lists:seq(1, 50)],
    io:format("~p~n", [lists:sum([receive {W, N} -> N end || W <- Workers])]),
    try Sum(none) catch error:Why:Stack -> io:format("~p ~p~n", [Why, length(Stack)]) end,
    halt().
