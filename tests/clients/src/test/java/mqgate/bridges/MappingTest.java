package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import com.rabbitmq.client.GetResponse;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What a route makes of a message. These rules are the same for every protocol, so one broker serves. */
class MappingTest {
    private final RabbitMqPeer peer = new RabbitMqPeer();

    MappingTest() throws Exception {
    }

    @AfterEach
    void stopPeer() throws IOException {
        peer.close();
    }

    @Test
    void aReaderWithoutJmsGetsPlainEbcdic() throws Exception {
        peer.inboundSettings = "body = \"mqstr\"\nccsid = 500";
        try (Bridge bridge = new Bridge(peer); Mqi reader = new Mqi(bridge.gateway)) {
            peer.publish(peer.source, Letter.of("5 €", Map.of()));
            peer.publish(peer.source, Letter.of("0001ABC[", Map.of("region", "EU")));
            MQMessage message = new MQMessage();
            message.characterSet = 37;
            reader.get("IN", message, CMQC.MQGMO_CONVERT);
            assertEquals(CMQC.MQFMT_STRING, message.format);
            assertEquals("f0f0f0f1c1c2c3ba", HexFormat.of().formatHex(Mqi.data(message)));
            assertEquals(CMQC.MQRC_NOT_CONVERTED, bridge.deadLetter().reason());
        }
    }

    @Test
    void aPackedRecordIsNeverTouched() throws Exception {
        byte[] record = HexFormat.of().parseHex("C1C200002514919F");
        peer.listen();
        for (String format : List.of(CMQC.MQFMT_NONE, CMQC.MQFMT_STRING)) {
            String settings = format.isBlank() ? "" : "body = \"bytes\"";
            try (Bridge bridge = new Bridge(peer, settings, "IN"); Mqi writer = new Mqi(bridge.gateway)) {
                writer.put("OUT", Mqi.message(format, 500, record));
                Letter letter = peer.take();
                assertArrayEquals(record, letter.body());
                assertEquals(500, letter.headers().get("mq_ccsid"));
                assertEquals(273, letter.headers().get("mq_encoding"));
            }
        }
    }

    @Test
    void timeSpentWaitingForThePeerCountsAgainstALife() throws Exception {
        peer.keepTarget();
        try (Bridge bridge = new Bridge(peer);
                MessageProducer producer = bridge.session.createProducer(bridge.session.createQueue("OUT"))) {
            bridge.relay.refuse();
            bridge.gateway.awaitLog("a route is down", "\"OUT\"");
            producer.send(bridge.text("lasting", Map.of()), DeliveryMode.PERSISTENT, 4, 600_000);
            Message brief = bridge.reports.request(bridge.text("brief", Map.of()));
            brief.setIntProperty(JmsConstants.JMS_IBM_REPORT_EXPIRATION, CMQC.MQRO_EXPIRATION);
            producer.send(brief, DeliveryMode.PERSISTENT, 4, 500);
            Message report = Jms.receive(bridge.session, "REPORTS");
            assertEquals(CMQC.MQFB_EXPIRATION, report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK));
            assertEquals(brief.getJMSMessageID(), report.getJMSCorrelationID());

            bridge.relay.resume();
            bridge.send("last", Map.of());
            bridge.reports.await(1, 0);
            GetResponse lasting = peer.channel.basicGet(peer.target, true);
            long left = Long.parseLong(lasting.getProps().getExpiration());
            assertTrue(left > 400_000 && left <= 599_600, Long.toString(left));
            assertEquals("last", new String(peer.channel.basicGet(peer.target, true).getBody(), UTF_8));
        }
    }

    @Test
    void segmentsAreJoinedBeforeTheyLeave() throws Exception {
        byte[] whole = "0123456789abcdef".repeat(20).getBytes(UTF_8);
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "[queues.OUT]\nmax_message_length = 128", "IN");
                Mqi writer = new Mqi(bridge.gateway)) {
            MQMessage message = Mqi.message(CMQC.MQFMT_NONE, 1208, whole);
            message.messageFlags = CMQC.MQMF_SEGMENTATION_ALLOWED;
            message.report = CMQC.MQRO_COA | CMQC.MQRO_COD;
            message.replyToQueueName = "REPORTS";
            writer.put("OUT", message);
            Letter letter = peer.take();
            assertArrayEquals(whole, letter.body());
            peer.sendReceipt(letter);
            bridge.reports.await(1, 1);
            assertEquals(List.of(), Jms.browse(bridge.session, "OUT"));
        }
    }

    @Test
    void whatASelectorLeavesIsDeadLetteredWithAnExceptionReportOrDropped() throws Exception {
        peer.listen();
        peer.inboundSettings = "selector = \"n > 1\"\nunmatched = \"drop\"";
        try (Bridge bridge = new Bridge(peer, "selector = \"region = 'EU'\"", "IN")) {
            peer.publish(peer.source, Letter.of("1", Map.of("n", 1)));
            peer.publish(peer.source, Letter.of("2", Map.of("n", 2)));
            assertEquals("2", Jms.receive(bridge.session, "IN").getBody(String.class));

            Message other = bridge.reports.request(bridge.text("US", Map.of("region", "US")));
            other.setIntProperty(JmsConstants.JMS_IBM_REPORT_EXCEPTION, CMQC.MQRO_EXCEPTION);
            Jms.send(bridge.session, "OUT", other);
            assertEquals(CMQC.MQRC_MSG_NOT_MATCHED,
                    Jms.receive(bridge.session, "REPORTS").getIntProperty(JmsConstants.JMS_IBM_FEEDBACK));
            bridge.send("EU", Map.of("region", "EU"));
            assertEquals("EU", peer.take().text());
            assertEquals(new DeadLetter(CMQC.MQRC_MSG_NOT_MATCHED, "US"), bridge.deadLetter());
        }
    }

    @Test
    void routesCanStartAndEndAtLocalTopics() throws Exception {
        peer.listen();
        String news = peer.source + "-news";
        peer.declare(news, Map.of());
        String routes = """
                [[routes]]
                from = { topic = "prices/#" }
                to = { peer = "broker", %s }
                [[routes]]
                from = { peer = "broker", queue = "%s" }
                to = { topic = "news/eu" }
                """.formatted(peer.to(), news);
        try (Bridge bridge = new Bridge(peer, routes, "IN")) {
            bridge.relay.refuse();
            Message price = bridge.reports.request(bridge.text("1.10", Map.of()));
            bridge.session.createProducer(bridge.session.createTopic("prices/eur")).send(price);
            bridge.crash();
            bridge.relay.resume();
            Letter letter = peer.take();
            assertEquals(List.of("1.10", "prices/eur"), List.of(letter.text(), letter.header("mq_topic")));
            peer.sendReceipt(letter);
            bridge.reports.await(1, 1);
            assertEquals(List.of(price.getJMSMessageID()), bridge.reports.cods());

            MessageConsumer subscriber = bridge.session.createConsumer(bridge.session.createTopic("news/+"));
            peer.publish(news, Letter.of("headline", Map.of()));
            assertEquals("headline", Jms.receive(subscriber).getBody(String.class));
        }
    }

    @Test
    void aMessageThatCirclesThroughAnExchangeIsDeadLettered() throws Exception {
        peer.keepTarget();
        peer.routeOnly(Map.of());
        peer.channel.queueBind(peer.source, peer.target, "");
        try (Bridge bridge = new Bridge(peer, "", "OUT")) {
            Jms.send(bridge.session, "OUT", "round and round");
            assertEquals(new DeadLetter(CMQC.MQFB_MAX_ACTIVITIES, "round and round"), bridge.deadLetter());
        }
    }

    @Test
    void aReplyIsPutWithTheRightsOfItsRequesterAndAReportForThePeerNeedsNone() throws Exception {
        String rights = """
                DEFINE QLOCAL(OUT)
                DEFINE QLOCAL(IN)
                DEFINE QLOCAL(PAYMENTS)
                ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MCAUSER('app')
                SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT, INQ)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE(OUT) PRINCIPAL('app') AUTHADD(PUT, INQ)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE(IN) PRINCIPAL('app') AUTHADD(GET, BROWSE, INQ)
                """;
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            Files.writeString(bridge.gateway.directory().resolve("objects.mqsc"), rights);
            bridge.crash();
            ConversationContract.ask(bridge, "pay me", bridge.session.createQueue("PAYMENTS"));
            Letter letter = peer.take();
            peer.publish(letter.replyTo(), letter.reply(letter.text()));
            bridge.gateway.awaitLog("cannot be taken in", "lacks the right put", "PAYMENTS");

            peer.publish(peer.source, Letter.request("1", null, peer.target, Map.of("mq_report", "cod"), "x"));
            Jms.receive(bridge.session, "IN");
            assertEquals(CMQC.MQFB_COD, peer.take().headers().get("mq_feedback"));
        }
    }
}
