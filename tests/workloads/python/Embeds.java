import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;

/** Embeds LIBPYTHON SCRIPT: runs the script's text in this process. It needs Java 22. */
public class Embeds {
    public static void main(String[] args) throws Throwable {
        SymbolLookup python = SymbolLookup.libraryLookup(args[0], Arena.global());
        Linker linker = Linker.nativeLinker();
        linker.downcallHandle(python.find("Py_Initialize").get(), FunctionDescriptor.ofVoid()).invoke();
        linker.downcallHandle(
                python.find("PyRun_SimpleString").get(),
                FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS))
            .invoke(Arena.global().allocateFrom(args[1]));
    }
}
