(* Effect handlers switch stacks, here in two domains that collect together. *)
open Effect.Deep
type _ Effect.t += Yield : int list -> unit Effect.t
let total () =
  let sum = ref 0 in
  try_with (fun () -> for i = 1 to 20000 do Effect.perform (Yield (List.init 20 (( + ) i))) done) ()
    { effc = (fun (type a) (e : a Effect.t) -> match e with
        | Yield l -> Some (fun (k : (a, _) continuation) -> sum := List.fold_left ( + ) !sum l; continue k ())
        | _ -> None) };
  !sum
let () =
  let other = Domain.spawn total in
  let mine = total () in
  Printf.printf "%d %d\n" mine (Domain.join other)
