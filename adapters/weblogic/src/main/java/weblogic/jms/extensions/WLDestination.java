package weblogic.jms.extensions;

import javax.jms.Destination;

/** Every queue and topic that is not temporary. */
public interface WLDestination extends Destination {
    boolean isQueue();

    boolean isTopic();

    /** A name for which {@code createQueue} or {@code createTopic} gives this destination. */
    String getCreateDestinationArgument();
}
