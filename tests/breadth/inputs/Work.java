import java.util.stream.IntStream;

/** Compiled loops, garbage, threads, null checks by SIGSEGV, and a stack overflow. */
public class Work {
    record Node(Node left, Node right) {}

    static Node tree(int depth) { return depth == 0 ? null : new Node(tree(depth - 1), tree(depth - 1)); }
    static int size(Node node) { return node == null ? 0 : 1 + size(node.left) + size(node.right); }
    static int sink(int depth) { return sink(depth + 1) + 1; }

    public static void main(String[] arguments) {
        System.out.println(IntStream.range(0, 100).parallel().map(i -> size(tree(14))).sum());
        int caught = 0;
        for (int i = 0; i < 50000; i++) {
            try { size(tree(i % 5000 == 0 ? 0 : 1).left); } catch (NullPointerException e) { caught++; }
        }
        try { sink(0); } catch (StackOverflowError e) { caught++; }
        System.gc();
        new Exception("caught " + caught).printStackTrace(System.out);
    }
}
