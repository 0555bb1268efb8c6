package mqgate.channels;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;

import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.channels.Tripwire.Halt;
import mqgate.channels.Tripwire.Step;
import mqgate.support.Jms;
import mqgate.support.Reports;
import org.junit.jupiter.api.Test;

/** Messages go from A through B to C, and their reports come back the same way. */
class ChainTest {
    private static final int MESSAGES = 10_000;
    /** Three segments long, so that it has an inner piece. */
    private static final String PADDING = " ".repeat(70_000);
    /** A low wrap value, so that sequence numbers wrap inside batches in doubt. */
    private static final String BOTH_ENDS = "SEQWRAP(333)";

    private final List<String> sent = new ArrayList<>();
    private int received;

    private enum Mishap { CUT, SENDER_KILLED, RECEIVER_KILLED }

    private record Link(Node from, Node to, Tripwire wire) implements AutoCloseable {
        Link(Node from, Node to) throws IOException {
            this(from, to, new Tripwire(to.port()));
        }

        String sender() {
            return Node.sender(from.name + "." + to.name, "TO." + to.name, wire.port(), BOTH_ENDS);
        }

        String receiver() {
            return Node.receiver(from.name + "." + to.name, BOTH_ENDS);
        }

        @Override
        public void close() throws IOException {
            wire.close();
        }
    }

    @Test
    void everyMessageAndReportArrivesOnceAndInOrderWhateverBreaksAtWhicheverStep() throws Exception {
        try (Node a = new Node("A"); Node b = new Node("B"); Node c = new Node("C");
                Link ab = new Link(a, b); Link bc = new Link(b, c);
                Link cb = new Link(c, b); Link ba = new Link(b, a)) {
            a.define("", ab.sender() + ba.receiver() + """
                    ALTER QMGR DEFXMITQ(TO.B) MAXUMSGS(99999)
                    DEFINE QREMOTE(ORDERS) RNAME(ORDERS) RQMNAME(C)
                    DEFINE QLOCAL(REPORTS) MAXDEPTH(99999)""");
            b.define("", ab.receiver() + bc.sender() + cb.receiver() + ba.sender() + """
                    DEFINE QREMOTE(A) RQMNAME(A) XMITQ(TO.A)
                    DEFINE QREMOTE(C) RQMNAME(C) XMITQ(TO.C)""");
            c.define("", bc.receiver() + cb.sender() + "ALTER QMGR DEFXMITQ(TO.B)\nDEFINE QLOCAL(ORDERS)");
            List<Link> links = List.of(ab, bc, cb, ba);

            int rounds = Tripwire.EVERY_STEP.size() * links.size() * Mishap.values().length;
            int round = 0;
            for (Step step : Tripwire.EVERY_STEP) {
                for (Mishap mishap : Mishap.values()) {
                    for (Link link : links) {
                        receiveAllSent(c.session());
                        // A handshake matters most after a batch that is left in doubt.
                        Step doubt = round / links.size() % 2 == 0 ? Tripwire.CONFIRMATION_LOST
                                : Tripwire.LAST_MESSAGE_LOST;
                        link.wire().arm(step.isInHandshake() ? doubt : step);
                        c.session().commit();
                        sendUpTo(a.session(), MESSAGES * ++round / rounds);
                        breakAt(link, step, mishap);
                    }
                }
            }
            receiveAllSent(c.session());
            c.session().commit();

            links.forEach(link -> link.from().awaitEmpty("TO." + link.to().name));
            assertEquals(MESSAGES, received);
            assertEquals(0, c.depth("ORDERS"));
            Reports reports = new Reports(a.session(), "REPORTS");
            assertIterableEquals(sent, reports.coas());
            assertIterableEquals(sent, reports.cods());
            for (Node node : List.of(a, b, c)) {
                assertEquals(0, node.depth("DEV.DEAD.LETTER.QUEUE"));
            }
        }
    }

    private static void breakAt(Link link, Step step, Mishap mishap) throws Exception {
        Halt halt = link.wire().awaitHalt();
        if (step.isInHandshake()) {
            link.wire().arm(step);
            halt.cut();
            halt = link.wire().awaitHalt();
        }
        Node victim = mishap == Mishap.SENDER_KILLED ? link.from() : link.to();
        if (mishap != Mishap.CUT) {
            victim.disconnect();
        }
        halt.pass();
        if (mishap != Mishap.CUT) {
            victim.gateway.restart();
        }
        halt.cut();
    }

    private void sendUpTo(Session session, int total) throws JMSException {
        Reports reports = new Reports(session, "REPORTS");
        try (MessageProducer producer = session.createProducer(session.createQueue("ORDERS"))) {
            while (sent.size() < total) {
                boolean isLong = sent.size() == total - 10;
                Message message = reports.request(session.createTextMessage(sent.size() + (isLong ? PADDING : "")));
                if (isLong) {
                    message.setIntProperty(JmsConstants.JMS_IBM_REPORT_COA, CMQC.MQRO_COA_WITH_FULL_DATA);
                }
                producer.send(message);
                sent.add(message.getJMSMessageID());
            }
        }
        session.commit();
    }

    private void receiveAllSent(Session session) throws JMSException {
        for (Message message : Jms.receive(session, "ORDERS", sent.size() - received)) {
            assertEquals(Integer.toString(received), message.getBody(String.class).strip());
            assertEquals(sent.get(received++), message.getJMSMessageID());
        }
    }
}
