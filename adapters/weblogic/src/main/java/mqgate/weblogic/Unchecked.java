package mqgate.weblogic;

import javax.jms.JMSException;
import org.apache.activemq.util.JMSExceptionSupport;

/** Turns JMS's checked exceptions into those of its simplified API. */
final class Unchecked {
    @FunctionalInterface
    interface Call<T> {
        T call() throws JMSException;
    }

    @FunctionalInterface
    interface Action {
        void run() throws JMSException;
    }

    private Unchecked() {
    }

    static <T> T get(Call<T> call) {
        try {
            return call.call();
        } catch (JMSException cause) {
            throw JMSExceptionSupport.convertToJMSRuntimeException(cause);
        }
    }

    static void run(Action action) {
        get(() -> {
            action.run();
            return null;
        });
    }
}
