package mqgate.bridges;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;

/** An application of IBM's base classes, which sees descriptors and bytes as they are. */
final class Mqi implements AutoCloseable {
    private final MQQueueManager manager;

    Mqi(Gateway gateway) throws Exception {
        manager = gateway.queueManager();
    }

    static MQMessage message(String format, int ccsid, byte[] data) throws IOException {
        MQMessage message = new MQMessage();
        message.format = format;
        message.characterSet = ccsid;
        message.write(data);
        return message;
    }

    static byte[] data(MQMessage message) throws IOException {
        byte[] data = new byte[message.getMessageLength()];
        message.seek(0);
        message.readFully(data);
        return data;
    }

    /** With the context that the message has. */
    void put(String queue, MQMessage message) throws Exception {
        MQQueue open = manager.accessQueue(queue, CMQC.MQOO_OUTPUT | CMQC.MQOO_SET_ALL_CONTEXT);
        MQPutMessageOptions options = new MQPutMessageOptions();
        options.options = CMQC.MQPMO_SET_ALL_CONTEXT;
        open.put(message, options);
        open.close();
    }

    /** Waits for a message with the ids that {@code into} has. Any RFH2 is left in its data. */
    MQMessage get(String queue, MQMessage into, int flags) throws Exception {
        MQQueue open = manager.accessQueue(queue, CMQC.MQOO_INPUT_SHARED);
        MQGetMessageOptions options = new MQGetMessageOptions();
        options.options = CMQC.MQGMO_WAIT | CMQC.MQGMO_PROPERTIES_FORCE_MQRFH2 | flags;
        options.waitInterval = (int) Await.DEADLINE.toMillis();
        open.get(into, options);
        open.close();
        return into;
    }

    @Override
    public void close() {
        Jms.abandon(manager::disconnect);
    }
}
