import java.io.File;
import java.io.FileInputStream;
import java.util.Collections;
import org.codehaus.mojo.animal_sniffer.ClassListBuilder;
import org.codehaus.mojo.animal_sniffer.SignatureChecker;
import org.codehaus.mojo.animal_sniffer.logging.Logger;
import org.codehaus.mojo.animal_sniffer.logging.PrintWriterLogger;

/** Prints each use of what a signature file lacks. Arguments: that file, classes, and libraries. */
public class Sniff {
  public static void main(String[] arguments) throws Exception {
    Logger logger = new PrintWriterLogger(System.out);
    ClassListBuilder own = new ClassListBuilder(logger);
    for (String path :
        (arguments[1] + File.pathSeparator + arguments[2]).split(File.pathSeparator)) {
      own.process(new File(path));
    }
    SignatureChecker checker =
        new SignatureChecker(new FileInputStream(arguments[0]), own.getPackages(), logger);
    checker.setSourcePath(Collections.emptyList());
    for (String path : arguments[1].split(File.pathSeparator)) {
      checker.process(new File(path));
    }
  }
}
