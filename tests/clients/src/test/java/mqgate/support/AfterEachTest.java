package mqgate.support;

import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Prints the end of each server's log after a failed test. JUnit finds it as a service. */
public final class AfterEachTest implements AfterEachCallback {
    private static final int LINES_MAX = 40;

    @Override
    public void afterEach(ExtensionContext context) {
        if (context.getExecutionException().isPresent()) {
            System.err.println("==== logs of the failed test " + context.getDisplayName());
            Child.printRecentLogs(LINES_MAX);
        }
        Child.forgetEnded();
    }
}
