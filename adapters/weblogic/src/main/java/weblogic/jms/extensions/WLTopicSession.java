package weblogic.jms.extensions;

import javax.jms.TopicSession;

/** Every session. */
public interface WLTopicSession extends WLSession, TopicSession {
}
