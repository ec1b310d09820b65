(* Collects often, with live values in deep frames, and raises through them. *)
let rec build n = if n = 0 then [] else string_of_int n :: build (n - 1)
let rec fall n = if n = 0 then raise Exit else 1 + fall (n - 1)

let () =
  let total = ref 0 in
  for round = 1 to 200 do
    total := !total + List.length (build 2000) + (try fall round with Exit -> 1);
    if round mod 50 = 0 then Gc.compact ()
  done;
  Printf.printf "%d\n" !total
