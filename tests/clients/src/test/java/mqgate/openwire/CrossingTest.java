package mqgate.openwire;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Between ActiveMQ's client and IBM's. */
class CrossingTest extends WithOpenWire {
    private static final String TEXT = "größe 😀 <a/>";

    private Session mq() throws JMSException {
        return clients.start(gateway.connect()).createSession();
    }

    /** A queue that ActiveMQ's client has created by using it. */
    private String queue() throws JMSException {
        String name = Clients.name();
        Session session = clients.session();
        session.createProducer(session.createQueue(name));
        return name;
    }

    @Tag("core")
    @ParameterizedTest
    @CsvSource({"true, false", "true, true", "false, false"})
    void bodiesPropertiesAndHeadersCross(boolean toMq, boolean compressed) throws Exception {
        Session openWire = clients.session("jms.useCompression=" + compressed);
        Session from = toMq ? openWire : mq();
        String queue = queue();
        Map<String, Object> values = Map.of("flag", true, "tiny", (byte) 1, "small", (short) 2, "whole", 3,
                "wide", 4L, "single", 5.5f, "double", 6.5, "text", TEXT, "JMSXGroupID", "g");
        Message text = from.createTextMessage(TEXT);
        MapMessage map = from.createMapMessage();
        for (var entry : values.entrySet()) {
            text.setObjectProperty(entry.getKey(), entry.getValue());
            map.setObject(entry.getKey(), entry.getValue());
        }
        text.setJMSType("kind");
        text.setJMSCorrelationID("a correlation id that is longer than 24 bytes");
        from.createProducer(from.createQueue(queue)).send(text, DeliveryMode.NON_PERSISTENT, 7, 600_000);
        BytesMessage bytes = from.createBytesMessage();
        bytes.writeInt(258);
        StreamMessage stream = from.createStreamMessage();
        stream.writeString(TEXT);
        stream.writeChar('x');
        for (Message message : List.of(map, bytes, stream, from.createObjectMessage(7), from.createMessage())) {
            Jms.send(from, queue, message);
        }

        List<Message> got = Jms.receive(toMq ? mq() : openWire, queue, 6);
        assertEquals(TEXT, ((TextMessage) got.get(0)).getText());
        for (var entry : values.entrySet()) {
            assertEquals(entry.getValue(), got.get(0).getObjectProperty(entry.getKey()));
            assertEquals(entry.getValue(), ((MapMessage) got.get(1)).getObject(entry.getKey()));
        }
        assertEquals(headers(text), headers(got.get(0)));
        assertEquals(text.getJMSExpiration(), got.get(0).getJMSExpiration(), 60_000);
        assertEquals(4, ((BytesMessage) got.get(2)).getBodyLength());
        assertEquals(258, ((BytesMessage) got.get(2)).readInt());
        assertEquals(TEXT, ((StreamMessage) got.get(3)).readString());
        assertEquals('x', ((StreamMessage) got.get(3)).readChar());
        assertEquals(7, ((ObjectMessage) got.get(4)).getObject());
        assertFalse(got.get(5) instanceof BytesMessage);
    }

    private static List<Object> headers(Message message) throws JMSException {
        return List.of(message.getJMSType(), message.getJMSCorrelationID(), message.getJMSPriority(),
                message.getJMSDeliveryMode(), message.getJMSTimestamp());
    }

    @ParameterizedTest
    @CsvSource({"true, queue", "true, temporary queue", "true, topic", "true, temporary topic",
        "false, queue", "false, temporary queue", "false, topic", "false, temporary topic"})
    void eachReplyFindsItsRequestByMessageId(boolean toMq, String kind) throws Exception {
        Session asking = toMq ? clients.session() : mq();
        Session answering = toMq ? mq() : clients.session();
        String queue = queue();
        Destination replies = switch (kind) {
            case "queue" -> asking.createQueue(toMq ? "a reply-queue" : queue());
            case "temporary queue" -> asking.createTemporaryQueue();
            case "topic" -> asking.createTopic(Clients.name());
            default -> asking.createTemporaryTopic();
        };
        List<Message> requests = List.of(asking.createTextMessage("0"), asking.createTextMessage("1"));
        List<MessageConsumer> consumers = new ArrayList<>();
        for (Message request : requests) {
            request.setJMSReplyTo(replies);
            Jms.send(asking, queue, request);
            // An MQ subscriber's selector on an id in hex matches nothing, whoever publishes.
            String selector = toMq || kind.endsWith("queue")
                    ? "JMSCorrelationID = '" + request.getJMSMessageID() + "'" : "number = " + consumers.size();
            consumers.add(asking.createConsumer(replies, selector));
        }

        List<Message> received = Jms.receive(answering, queue, 2);
        Collections.reverse(received);
        for (Message request : received) {
            Message reply = answering.createTextMessage(((TextMessage) request).getText());
            reply.setJMSCorrelationID(request.getJMSMessageID());
            reply.setIntProperty("number", Integer.parseInt(((TextMessage) request).getText()));
            // MQ's temporary queues take no persistent message.
            int mode = toMq ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
            answering.createProducer(request.getJMSReplyTo()).send(reply, mode, 4, 0);
        }
        for (int index = 0; index < 2; index++) {
            Message reply = Jms.receive(consumers.get(index));
            assertEquals(Integer.toString(index), ((TextMessage) reply).getText());
            assertEquals(requests.get(index).getJMSMessageID(), reply.getJMSCorrelationID());
        }
    }

    private static MQMessage get(MQQueueManager manager, String queue, MQMessage wanted) throws Exception {
        MQGetMessageOptions options = new MQGetMessageOptions();
        options.options = CMQC.MQGMO_WAIT | CMQC.MQGMO_NO_PROPERTIES;
        options.waitInterval = (int) Await.DEADLINE.toMillis();
        manager.accessQueue(queue, CMQC.MQOO_INPUT_SHARED).get(wanted, options);
        return wanted;
    }

    private static MQMessage plain(String text) throws Exception {
        MQMessage message = new MQMessage();
        message.format = CMQC.MQFMT_STRING;
        message.characterSet = 37;
        message.persistence = CMQC.MQPER_PERSISTENT;
        message.writeString(text);
        return message;
    }

    @Test
    void aPlainMqiReplyShowsTheRequestsIdEvenAfterBothHaveRestarted() throws Exception {
        String queue = queue();
        String replies = queue();
        Session asking = clients.session();
        Message request = asking.createTextMessage("hello");
        request.setJMSReplyTo(asking.createQueue(replies));
        Jms.send(asking, queue, request);
        clients.closeAll();
        gateway.restart();

        MQQueueManager manager = gateway.queueManager();
        MQMessage got = get(manager, queue, new MQMessage());
        assertEquals(CMQC.MQMT_REQUEST, got.messageType);
        assertEquals("hello", got.readStringOfByteLength(got.getDataLength()));
        MQMessage reply = plain("answer");
        reply.correlationId = got.messageId;
        manager.put(got.replyToQueueName, got.replyToQueueManagerName, reply, new MQPutMessageOptions());
        manager.disconnect();

        Message answer = Jms.receive(clients.session(), replies);
        assertEquals("answer", ((TextMessage) answer).getText());
        assertEquals(request.getJMSMessageID(), answer.getJMSCorrelationID());
    }

    @Test
    void aPlainMqiRequesterGetsItsReplyByCorrelId() throws Exception {
        String queue = queue();
        MQQueueManager manager = gateway.queueManager();
        MQMessage request = plain("hello");
        request.replyToQueueName = queue();
        manager.put(queue, request);

        Session answering = clients.session();
        Message got = Jms.receive(answering, queue);
        Message reply = answering.createTextMessage("answer");
        reply.setJMSCorrelationID(got.getJMSMessageID());
        answering.createProducer(got.getJMSReplyTo()).send(reply);

        MQMessage wanted = new MQMessage();
        wanted.correlationId = request.messageId;
        byte[] body = new byte[get(manager, request.replyToQueueName, wanted).getDataLength()];
        wanted.readFully(body);
        assertArrayEquals("answer".getBytes(UTF_8), body);
        manager.disconnect();
    }

    @Test
    void reservedNamesAndLongIdsSurviveBeingCopiedByAnMqApplication() throws Exception {
        String queue = queue();
        Session openWire = clients.session();
        Message first = openWire.createMessage();
        Jms.send(openWire, Clients.name(), first);
        Message sent = openWire.createTextMessage("hello");
        sent.setStringProperty("JMS_BEA_UnitOfOrder", "A");
        sent.setJMSCorrelationID(first.getJMSMessageID());
        Jms.send(openWire, queue, sent);

        Session mq = mq();
        Message got = Jms.receive(mq, queue);
        assertEquals("A", got.getStringProperty("BEA_UnitOfOrder"));
        Message copy = mq.createTextMessage("copy");
        Enumeration<?> names = got.getPropertyNames();
        for (Object name : Collections.list(names)) {
            // The client lists this one on any message, and refuses to set it.
            if (!name.equals("JMS_IBM_MsgToken")) {
                copy.setObjectProperty((String) name, got.getObjectProperty((String) name));
            }
        }
        copy.setJMSCorrelationID(got.getJMSCorrelationID());
        Jms.send(mq, queue, copy);
        Jms.send(mq, queue, got);

        List<Message> back = Jms.receive(openWire, queue, 2);
        assertEquals("A", back.get(0).getStringProperty("JMS_BEA_UnitOfOrder"));
        assertEquals(first.getJMSMessageID(), back.get(0).getJMSCorrelationID());
        assertEquals(got.getJMSMessageID(), back.get(1).getJMSMessageID());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTopicHasOneNameForBoth(boolean toMq) throws Exception {
        Session from = toMq ? clients.session() : mq();
        Session to = toMq ? mq() : clients.session();
        MessageConsumer consumer = to.createConsumer(to.createTopic(toMq ? "dev/+" : "dev/prices.*"));
        from.createProducer(from.createTopic("dev/prices.fruit")).send(from.createTextMessage("7"));
        assertTrue(Jms.receive(consumer).getJMSDestination().toString().contains("topic://dev/prices.fruit"));
    }

    @Test
    void aSenderGetsItsReportsOnceAndCanTraceItsMessage() throws Exception {
        String queue = queue();
        Session session = clients.session();
        Destination replies = session.createTemporaryQueue();
        MessageConsumer reports = session.createConsumer(replies);
        Message sent = session.createTextMessage("x".repeat(5000));
        sent.setIntProperty("JMS_IBM_Report_COA", CMQC.MQRO_COA);
        sent.setIntProperty("JMS_IBM_Report_COD", CMQC.MQRO_COD_WITH_DATA);
        assertThrows(JMSException.class, () -> Jms.send(session, queue, sent));
        sent.setJMSReplyTo(replies);
        Jms.send(session, queue, sent);
        assertTrue(gateway.run("browse", queue, "--json").contains(sent.getJMSMessageID()));

        Session consuming = clients.session(Session.SESSION_TRANSACTED, Clients.AT_ONCE);
        MessageConsumer consumer = consuming.createConsumer(consuming.createQueue(queue));
        Jms.receive(consumer);
        consuming.rollback();
        Jms.receive(consumer);
        consuming.commit();
        session.createProducer(replies).send(session.createTextMessage("end"));

        for (int feedback : List.of(CMQC.MQFB_COA, CMQC.MQFB_COD)) {
            Message report = Jms.receive(reports);
            assertEquals(feedback, report.getIntProperty("JMS_IBM_Feedback"));
            assertEquals(sent.getJMSMessageID(), report.getJMSCorrelationID());
            assertEquals(feedback == CMQC.MQFB_COD, report instanceof TextMessage it && it.getText().length() == 100);
        }
        assertEquals("end", ((TextMessage) Jms.receive(reports)).getText());
        assertTrue(gateway.run("trace", sent.getJMSMessageID()).contains("COD"));
    }

    @Test
    void theCommandLineGetsAndPutsForOpenWireClients() throws Exception {
        String queue = queue();
        Session session = clients.session("jms.useCompression=true");
        Jms.send(session, queue, "from a client");
        assertTrue(gateway.run("get", queue).contains("from a client"));
        String id = gateway.run("put", queue, "from the shell").trim();
        assertEquals(id, Jms.receive(session, queue).getJMSMessageID());
    }
}
