package weblogic.jms.extensions;

import javax.jms.TextMessage;

/** A text message that its sender has marked as XML. */
public interface XMLMessage extends TextMessage {
}
