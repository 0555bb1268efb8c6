package weblogic.jms.extensions;

import javax.jms.JMSException;

/** For applications that catch it. A unit of order has only one place to go, so it is never thrown. */
public class JMSOrderException extends JMSException {
    private static final long serialVersionUID = 1L;

    public JMSOrderException(String reason) {
        super(reason);
    }
}
