package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Relay.Direction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** From OUT at one gateway, through a broker, to IN at another. */
@ParameterizedClass
@ValueSource(strings = {"RabbitMQ", "Mosquitto"})
class TwoGatewaysTest {
    private static final int RANDOM_MESSAGES = Integer.getInteger("mqgate.random.messages", 100);
    private static final long SEED = Long.getLong("mqgate.seed", 1);
    private static final String UNITS = "unit_of_work = true\n";

    @Parameter
    String broker;
    private Peer peer;
    private Bridge near;
    private Gateway far;
    private Connection farConnection;
    private Session farSession;

    @BeforeEach
    void start() throws Exception {
        peer = broker.equals("RabbitMQ") ? new RabbitMqPeer() : new MosquittoPeer();
        peer.keepTarget();
        near = new Bridge(peer, "[queues.OUT]\n" + UNITS, "IN");
        far = Gateway.start("""
                [peers.middle]
                url = "%s"
                [[routes]]
                from = { peer = "middle", %s }
                to = { queue = "IN" }
                [queues.IN]
                max_message_length = 20000
                """.formatted(peer.url(peer.port()), peer.from().replace(peer.source, peer.target)) + UNITS, "");
        connectFar();
        far.awaitLog("a route is running", "Inbound");
    }

    private void connectFar() throws Exception {
        farConnection = far.connect();
        farSession = farConnection.createSession();
    }

    private void crashFar() throws Exception {
        far.kill();
        Jms.abandon(farConnection);
        far.restart();
        connectFar();
    }

    @AfterEach
    void stop() throws IOException {
        Jms.abandon(farConnection);
        far.close();
        near.close();
        peer.close();
    }

    @Test
    void randomMessagesArriveAsTheyWouldOnALocalQueue() throws Exception {
        RandomMessages random = new RandomMessages(new Random(SEED));
        MessageProducer producer = near.session.createProducer(null);
        MessageConsumer local = near.session.createConsumer(near.session.createQueue("IN"));
        MessageConsumer distant = farSession.createConsumer(farSession.createQueue("IN"));
        for (int number = 0; number < RANDOM_MESSAGES; number++) {
            Message message = random.jms(near.session);
            int mode = number % 3 == 0 ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT;
            long life = number % 2 * 600_000;
            producer.send(near.session.createQueue("IN"), message, mode, number % 10, life);
            Message expected = Jms.receive(local);
            producer.send(near.session.createQueue("OUT"), message, mode, number % 10, life);
            Message arrived = Jms.receive(distant);
            assertEquals(RandomMessages.describe(expected), RandomMessages.describe(arrived));
            assertEquals(List.of(message.getJMSMessageID(), message.getJMSTimestamp()),
                    List.of(arrived.getJMSMessageID(), arrived.getJMSTimestamp()));
        }
        local.close();
        distant.close();
        try (Mqi sender = new Mqi(near.gateway); Mqi receiver = new Mqi(far)) {
            for (int number = 0; number < RANDOM_MESSAGES; number++) {
                MQMessage message = random.plain();
                sender.put("IN", message);
                sender.put("OUT", message);
                assertEquals(RandomMessages.describe(sender.get("IN", new MQMessage(), 0)),
                        RandomMessages.describe(receiver.get("IN", new MQMessage(), 0)));
            }
        }
    }

    @Test
    void eachMessageArrivesOnceAndGetsOneCoaAndOneCodAcrossKills() throws Exception {
        List<String> ids = new ArrayList<>(near.send(5, Map.of()));
        near.reports.await(5, 0);
        List<String> coas = new ArrayList<>(near.reports.coas());
        near.relay.stall(Direction.TO_CLIENT);
        ids.addAll(near.send(5, Map.of()));
        Await.until("an unconfirmed message has arrived", () -> Jms.browse(farSession, "IN").size() > 5);
        near.gateway.kill();
        near.relay.cut();
        near.relay.resume();
        crashFar();
        near.crash();
        far.awaitLog("a repeat is dropped");
        near.reports.await(5, 0);
        coas.addAll(near.reports.coas());
        assertEquals(List.of(), near.reports.cods());

        near.gateway.kill();
        List<String> arrived = new ArrayList<>();
        for (Message message : Jms.receive(farSession, "IN", 10)) {
            arrived.add(message.getJMSMessageID());
        }
        assertEquals(ids, arrived);
        crashFar();
        near.crash();
        // Receipts keep their order, so any second report comes before those of this one.
        ids.add(near.send("last", Map.of()));
        assertEquals("last", Jms.receive(farSession, "IN").getBody(String.class));
        near.reports.await(1, 11);
        coas.addAll(near.reports.coas());
        assertEquals(List.of(ids, ids), List.of(coas, near.reports.cods()));
    }

    @Test
    void repliesAndDistantReportsFindTheirWayHome() throws Exception {
        Destination temporary = near.session.createTemporaryQueue();
        String id = ConversationContract.ask(near, "question", temporary).getJMSMessageID();
        Message request = Jms.receive(farSession, "IN");
        crashFar();
        ConversationContract.reply(farSession, request, "answer");
        Message reply = Jms.receive(near.session.createConsumer(temporary));
        assertEquals(List.of(id, "answer"), List.of(reply.getJMSCorrelationID(), reply.getBody(String.class)));

        Message large = near.text("x".repeat(30_000), Map.of(JmsConstants.JMS_IBM_MSGTYPE, CMQC.MQMT_DATAGRAM,
                JmsConstants.JMS_IBM_REPORT_EXCEPTION, CMQC.MQRO_EXCEPTION));
        large.setJMSReplyTo(near.session.createQueue("REPORTS"));
        Jms.send(near.session, "OUT", large);
        Message report = Jms.receive(near.session, "REPORTS");
        assertEquals(List.of(large.getJMSMessageID(), CMQC.MQRC_MSG_TOO_BIG_FOR_Q),
                List.of(report.getJMSCorrelationID(), report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK)));
    }

    @Test
    void aUnitOfWorkLeavesWholeAndIsPutTogetherAgain() throws Exception {
        for (int part : new int[] {3, 1}) {
            sendPart(part);
        }
        Jms.send(near.session, "OUT", "alone");
        assertEquals("alone", Jms.receive(farSession, "IN").getBody(String.class));
        String status = near.gateway.run("status");
        assertTrue(status.matches("(?s).*\nOUT +[23] .*"), status);
        sendPart(2);
        assertEquals(List.of("1", "2", "3"), Jms.texts(Jms.receive(farSession, "IN", 3)));
    }

    private void sendPart(int number) throws Exception {
        Jms.send(near.session, "OUT", near.text(Integer.toString(number), Map.of("BEA_UnitOfWork", "batch",
                "BEA_UnitOfWorkSequenceNumber", number, "BEA_IsUnitOfWorkEnd", number == 3)));
    }
}
