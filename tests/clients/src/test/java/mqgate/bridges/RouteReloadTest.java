package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;

/** SIGHUP adds, changes and removes routes to RabbitMQ while one application stays connected. */
class RouteReloadTest {
    private static final String QUEUES = "DEFINE QLOCAL(OUT) DEFPSIST(YES)\nDEFINE QLOCAL(IN)";
    private static final int BATCH = 100;

    private static String routes(Peer peer, String order) {
        return """
                [peers.rabbit]
                url = '%s'
                [[routes]]
                from.queue = 'OUT'
                to = { peer = 'rabbit', %s }
                order = '%s'
                [[routes]]
                from = { peer = 'rabbit', %s }
                to.queue = 'IN'
                """.formatted(peer.url(peer.port()), peer.to(), order, peer.from());
    }

    @Test
    void aBacklogCrossesInOrderWhileItsRouteIsAddedChangedAndRemoved() throws Exception {
        try (Peer peer = new RabbitMqPeer(); Gateway gateway = Gateway.start("", QUEUES);
                Connection connection = gateway.connectionFactory().createConnection()) {
            peer.listen();
            connection.start();
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            List<String> sent = new ArrayList<>();
            for (String order : List.of("key", "strict", "", "pipelined", "key")) {
                for (int count = 0; count < BATCH; count++) {
                    Message message = session.createTextMessage(Integer.toString(sent.size()));
                    message.setStringProperty("JMSXGroupID", "account");
                    Jms.send(session, "OUT", message);
                    sent.add(message.getBody(String.class));
                }
                session.commit();
                gateway.reload(order.isEmpty() ? "" : routes(peer, order), QUEUES);
            }
            // A change may repeat what was unconfirmed, as a lost connection does.
            LinkedHashSet<String> arrived = new LinkedHashSet<>();
            while (arrived.size() < sent.size()) {
                arrived.add(peer.take().text());
            }
            assertEquals(sent, List.copyOf(arrived));

            peer.publish(peer.source, Letter.of("text/plain", new byte[] {'a'}));
            assertEquals("a", Jms.receive(session, "IN").getBody(String.class));
            session.commit();
            gateway.reload("", QUEUES);
            Jms.send(session, "OUT", "stays");
            session.commit();
            List<String> left = Jms.texts(Jms.drain(session, "OUT"));
            assertEquals("stays", left.get(left.size() - 1));
        }
    }
}
