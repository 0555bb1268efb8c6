package mqgate.units;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQDestination;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Units of order and of work, and redelivery, through IBM's client. */
class MqUnitsTest {
    private static final String PLAIN = "DEV.QUEUE.1";

    private Gateway gateway;
    private Connection connection;
    private Session session;

    @BeforeEach
    void start() throws Exception {
        gateway = Gateway.start("""
                [queues]
                GROUPS.order_by = "JMSXGroupID"
                ACCOUNTS.order_by = "account"
                BATCHES.unit_of_work = true
                HASTY = { unit_of_work = true, incomplete_work_expiration = "100ms", error_queue = "ERRORS" }
                RETRIED = { redelivery_delay = "50ms", redelivery_limit = 1, error_queue = "ERRORS" }
                ERRORS = {}
                """, "");
        connect();
    }

    private void connect() throws JMSException {
        connection = gateway.connect();
        session = connection.createSession();
    }

    @AfterEach
    void stop() throws Exception {
        try (Gateway stopping = gateway) {
            connection.close();
            assertEquals(0, stopping.terminate());
        }
    }

    private MessageConsumer consumer(Session owner, String queue) throws JMSException {
        return owner.createConsumer(owner.createQueue(queue));
    }

    private void send(String queue, String text, String property, String value) throws JMSException {
        Message message = session.createTextMessage(text);
        message.setStringProperty(property, value);
        Jms.send(session, queue, message);
    }

    private void sendPart(String queue, String unit, int number, boolean isEnd) throws JMSException {
        Message part = session.createTextMessage(unit + number);
        part.setStringProperty("BEA_UnitOfWork", unit);
        part.setIntProperty("BEA_UnitOfWorkSequenceNumber", number);
        part.setBooleanProperty("BEA_IsUnitOfWorkEnd", isEnd);
        Jms.send(session, queue, part);
    }

    @Test
    void anOrderAndItsCancellationAreNeverProcessedOutOfOrder() throws Exception {
        OrderThenCancel.check(connection, session.createQueue(PLAIN),
                (producer, message, unit) -> message.setStringProperty("BEA_UnitOfOrder", unit));
    }

    @Test
    void anOrdinaryPropertyCanNameTheUnitAndStatusSaysWhyItWaits() throws Exception {
        send("ACCOUNTS", "order", "account", "7");
        send("ACCOUNTS", "cancel", "account", "7");
        send("ACCOUNTS", "other", "account", "8");
        Session work = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer first = consumer(work, "ACCOUNTS");
        assertEquals("order", Jms.receive(first).getBody(String.class));
        work.rollback();
        assertEquals("order", Jms.receive(first).getBody(String.class));
        assertEquals(List.of("other"), Jms.texts(Jms.drain(session, "ACCOUNTS")));
        String status = gateway.run("status");
        assertTrue(status.matches("(?s).*\n7 +order +ACCOUNTS +2 +a consumer has 1 of its messages.*"), status);
        work.commit();
        assertEquals(List.of("cancel"), Jms.texts(Jms.drain(session, "ACCOUNTS")));
    }

    @ParameterizedTest
    @CsvSource({"true, false", "false, false", "false, true"})
    void withOrderByEachGroupIsSerialAmongListeners(boolean isPersistent, boolean readsAhead) throws Exception {
        MQDestination queue = (MQDestination) session.createQueue("GROUPS");
        queue.setReadAheadAllowed(readsAhead
                ? WMQConstants.WMQ_READ_AHEAD_ALLOWED_ENABLED : WMQConstants.WMQ_READ_AHEAD_ALLOWED_DISABLED);
        Map<String, List<Integer>> events = new ConcurrentHashMap<>();
        CountDownLatch allGroupsBusy = new CountDownLatch(3);
        for (int number = 0; number < 10; number++) {
            Random random = new Random(number);
            connection.createSession().createConsumer(queue).setMessageListener(message -> {
                try {
                    int sequence = message.getIntProperty("JMSXGroupSeq");
                    List<Integer> group = events.computeIfAbsent(
                            message.getStringProperty("JMSXGroupID"), name -> new CopyOnWriteArrayList<>());
                    group.add(2 * sequence - 1);
                    allGroupsBusy.countDown();
                    Await.until("the groups overlap", () -> allGroupsBusy.getCount() == 0);
                    LockSupport.parkNanos(random.nextInt(5_000_000));
                    group.add(2 * sequence);
                } catch (JMSException failure) {
                    throw new AssertionError(failure);
                }
            });
        }
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        for (int number = 0; number < 60; number++) {
            Message message = session.createMessage();
            message.setStringProperty("JMSXGroupID", "group " + number / 20);
            message.setIntProperty("JMSXGroupSeq", 1 + number % 20);
            producer.send(message);
        }
        Await.until("all are processed", () -> events.values().stream().mapToInt(List::size).sum() == 120);
        List<Integer> serial = IntStream.rangeClosed(1, 40).boxed().toList();
        assertEquals(List.of(serial, serial, serial), List.copyOf(events.values()));
    }

    @Test
    void withoutOrderByAGroupIsSharedAsInMq() throws Exception {
        send(PLAIN, "first", "JMSXGroupID", "group");
        send(PLAIN, "second", "JMSXGroupID", "group");
        Jms.receive(consumer(connection.createSession(Session.SESSION_TRANSACTED), PLAIN));
        assertEquals(List.of("second"), Jms.texts(Jms.drain(session, PLAIN)));
    }

    @Test
    void aUnitOfWorkSurvivesAKillAndIsReadAsAGroup() throws Exception {
        sendPart("BATCHES", "w", 3, true);
        sendPart("BATCHES", "w", 1, false);
        assertEquals(CMQC.MQRC_MSG_SEQ_NUMBER_ERROR,
                Jms.reason(assertThrows(JMSException.class, () -> sendPart("BATCHES", "w", 1, false))));
        connection.close();
        gateway.restart();
        connect();
        assertNull(consumer(session, "BATCHES").receiveNoWait());
        String status = gateway.run("status");
        assertTrue(status.contains("it has 2 of 3 parts, and lacks part 2"), status);
        sendPart("BATCHES", "w", 2, false);

        MQQueueManager manager = gateway.queueManager();
        MQQueue queue = manager.accessQueue("BATCHES", CMQC.MQOO_INPUT_SHARED);
        List<String> parts = new ArrayList<>();
        for (int number = 0; number < 3; number++) {
            MQGetMessageOptions options = new MQGetMessageOptions();
            options.options = CMQC.MQGMO_LOGICAL_ORDER | CMQC.MQGMO_ALL_MSGS_AVAILABLE | CMQC.MQGMO_SYNCPOINT
                    | CMQC.MQGMO_NO_PROPERTIES;
            MQMessage part = new MQMessage();
            queue.get(part, options);
            parts.add(part.readLine() + " " + part.messageSequenceNumber + options.groupStatus);
        }
        assertEquals(List.of("w1 1G", "w2 2G", "w3 3L"), parts);
        manager.backout();
        manager.disconnect();

        List<Message> again = Jms.drain(session, "BATCHES");
        assertEquals(List.of("w1", "w2", "w3"), Jms.texts(again));
        assertEquals(3, again.get(2).getIntProperty("JMSXGroupSeq"));
        assertTrue(again.get(2).getBooleanProperty("JMS_IBM_Last_Msg_In_Group"));
    }

    @Test
    void theErrorQueueGetsAnIncompleteUnitAndAMessagePastItsLimit() throws Exception {
        sendPart("HASTY", "w", 2, true);
        assertEquals("w2", Jms.receive(session, "ERRORS").getBody(String.class));
        Jms.send(session, "RETRIED", "poison");
        Session work = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = consumer(work, "RETRIED");
        for (int count = 1; count <= 2; count++) {
            assertEquals(count, Jms.receive(consumer).getIntProperty("JMSXDeliveryCount"));
            work.rollback();
        }
        assertEquals("poison", Jms.receive(session, "ERRORS").getBody(String.class));
        assertNull(consumer.receiveNoWait());
    }
}
