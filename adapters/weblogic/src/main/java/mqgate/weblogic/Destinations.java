package mqgate.weblogic;

import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import weblogic.jms.extensions.WLDestination;

/** Queues and topics by their names at the gateway. They are public so that they can be serialised. */
public final class Destinations {
    private Destinations() {
    }

    /** The same destination as one of these, unless it is temporary or null. */
    static ActiveMQDestination adopt(ActiveMQDestination destination) {
        if (destination == null || destination.isTemporary() || destination instanceof WLDestination) {
            return destination;
        }
        String name = destination.getPhysicalName();
        return destination.isQueue() ? new NamedQueue(name) : new NamedTopic(name);
    }

    public static final class NamedQueue extends ActiveMQQueue implements WLDestination {
        private static final long serialVersionUID = 1L;

        public NamedQueue() {
        }

        NamedQueue(String name) {
            super(name);
        }

        @Override
        public String getCreateDestinationArgument() {
            return getPhysicalName();
        }
    }

    public static class NamedTopic extends ActiveMQTopic implements WLDestination {
        private static final long serialVersionUID = 1L;

        public NamedTopic() {
        }

        NamedTopic(String name) {
            super(name);
        }

        @Override
        public String getCreateDestinationArgument() {
            return getPhysicalName();
        }
    }

    /** A topic at another gateway. It travels as the remote queue that leads there. */
    public static final class ImportedTopic extends NamedTopic {
        private static final long serialVersionUID = 1L;

        public ImportedTopic() {
        }

        ImportedTopic(String name) {
            super(name);
        }

        @Override
        public byte getDataStructureType() {
            return ActiveMQQueue.DATA_STRUCTURE_TYPE;
        }
    }
}
