import java.io.StringWriter;
import java.io.PrintWriter;
import java.util.spi.ToolProvider;

/** Has the JDK's compiler compile a file, and its disassembler list some classes, so many times. */
public class RealWork {
    public static void main(String[] words) {
        ToolProvider javac = ToolProvider.findFirst("javac").get();
        ToolProvider javap = ToolProvider.findFirst("javap").get();
        for (int i = Integer.parseInt(words[1]); i > 0; i--) {
            PrintWriter out = new PrintWriter(new StringWriter());
            if (javac.run(out, out, "-encoding", "utf8", "-d", "compiled", words[0]) != 0) System.exit(1);
            javap.run(out, out, "-v", "-p", "java.lang.String", "java.util.regex.Pattern");
        }
    }
}
