package weblogic.jms.extensions;

import javax.jms.QueueSession;

/** Every session. */
public interface WLQueueSession extends WLSession, QueueSession {
}
