package mqgate.channels;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import javax.jms.JMSException;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test two gateways. Channel OUT leads from the first to the second, and BACK the other way. */
abstract class WithPair {
    static final String REMOTE = "ORDERS.AT.RECEIVER";
    static final String ORDERS = "ORDERS";
    static final String REPLIES = "DEV.QUEUE.1";
    static final String DEAD = "DEV.DEAD.LETTER.QUEUE";
    static final String TRANSMISSION = "RECEIVER";

    Node near;
    Node far;

    @BeforeEach
    void start() throws Exception {
        near = new Node("SENDER");
        far = new Node("RECEIVER");
    }

    @AfterEach
    void stop() throws Exception {
        try {
            near.close();
        } finally {
            far.close();
        }
    }

    void defineNear(String toml, int port, String attributes) throws Exception {
        near.define(toml, "DEFINE QREMOTE(" + REMOTE + ") RNAME(ORDERS) RQMNAME(RECEIVER)\n" + Node.receiver("BACK", "")
                + Node.sender("OUT", TRANSMISSION, port, attributes));
    }

    /** Further commands may follow the attributes, on lines of their own. */
    void defineFar(String toml, String attributes) throws Exception {
        far.define(toml, "DEFINE QLOCAL(ORDERS)\n" + Node.sender("BACK", "SENDER", near.port(), "")
                + Node.receiver("OUT", attributes));
    }

    void join(String senderAttributes, String receiverAttributes) throws Exception {
        defineFar("", receiverAttributes);
        defineNear("", far.port(), senderAttributes);
    }

    void send(String... texts) throws JMSException {
        Jms.send(near.session(), REMOTE, texts);
        near.session().commit();
    }

    /** Exactly these arrive, and nothing is left to send. */
    void assertArrive(String... texts) throws JMSException {
        assertEquals(List.of(texts), Jms.texts(Jms.receive(far.session(), ORDERS, texts.length)));
        far.session().commit();
        near.awaitEmpty(TRANSMISSION);
        assertEquals(0, far.depth(ORDERS));
    }
}
