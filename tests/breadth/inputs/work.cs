// Garbage on several threads, exceptions, a null check by SIGSEGV, and a backtrace.
using System;
using System.Threading;

class Node {
    Node left, right;

    static Node Tree(int depth) { return depth == 0 ? null : new Node { left = Tree(depth - 1), right = Tree(depth - 1) }; }
    static int Size(Node node) { return node == null ? 0 : 1 + Size(node.left) + Size(node.right); }

    static void Main() {
        int sum = 0, caught = 0;
        var threads = new Thread[3];
        for (int t = 0; t < threads.Length; t++) {
            threads[t] = new Thread(() => { for (int i = 0; i < 30; i++) Interlocked.Add(ref sum, Size(Tree(14))); });
            threads[t].Start();
        }
        for (int i = 0; i < 100; i++) {
            try { Size(Tree(i % 2).left); } catch (NullReferenceException) { caught++; }
        }
        GC.Collect();
        foreach (var thread in threads) thread.Join();
        Console.WriteLine("{0} {1} {2}", sum, caught, new System.Diagnostics.StackTrace().FrameCount);
    }
}
