(* Minor and major collections under deep stacks, exceptions, and a backtrace. *)
type tree = Leaf | Node of tree * tree
let rec tree depth = if depth = 0 then Leaf else Node (tree (depth - 1), tree (depth - 1))
let rec size = function Leaf -> 0 | Node (l, r) -> 1 + size l + size r
let rec fail depth = if depth = 0 then raise Not_found else 1 + fail (depth - 1)
let () =
  Printexc.record_backtrace true;
  let table = Hashtbl.create 16 in
  for i = 1 to 12 do
    Hashtbl.replace table (string_of_int i) (tree 15);
    try ignore (fail i) with Not_found -> if i = 3 then Printexc.print_backtrace stdout
  done;
  Gc.compact ();
  Printf.printf "%d\n" (Hashtbl.fold (fun _ t sum -> sum + size t) table 0)
