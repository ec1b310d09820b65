% Backtracking, the database and exceptions.
queens([], Placed, Placed).
queens(Free, Placed, All) :- select(Q, Free, Rest), safe(Q, 1, Placed), queens(Rest, [Q|Placed], All).
safe(_, _, []).
safe(Q, D, [P|Ps]) :- Q =\= P + D, Q =\= P - D, E is D + 1, safe(Q, E, Ps).
main :- findall(S, queens([1,2,3,4,5,6,7,8,9], [], S), All), length(All, N),
    catch(throw(found(N)), Ball, assertz(Ball)), retract(found(M)), write(M), nl, halt.
