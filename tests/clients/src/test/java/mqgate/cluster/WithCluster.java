package mqgate.cluster;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInstance;

/** The tests of a class share three members, which are made whole before each. Each test has its own queues. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class WithCluster {
    private static final String MARKS = """
            [queues.MARKS]
            distributed = true
            prefer_local = true
            """;

    Cluster cluster;
    Member a;
    Member b;
    Member c;
    private final List<Connection> connections = new ArrayList<>();

    abstract String toml() throws Exception;

    String mqsc() throws Exception {
        return "";
    }

    /** Long, so that no member is given up on a busy machine. */
    String lease() {
        return "30s";
    }

    @BeforeAll
    void startCluster() throws Exception {
        cluster = Cluster.start(lease(), toml() + MARKS, mqsc());
        a = cluster.members().get(0);
        b = cluster.members().get(1);
        c = cluster.members().get(2);
    }

    @BeforeEach
    void heal() {
        cluster.heal();
    }

    @AfterEach
    void disconnect() {
        connections.forEach(Jms::abandon);
        connections.clear();
    }

    @AfterAll
    void stopCluster() {
        cluster.close();
    }

    /** It is closed after the test. */
    <C extends Connection> C keep(C connection) {
        connections.add(connection);
        return connection;
    }

    Session session(Client client, Member member, int mode) throws JMSException {
        return keep(client.connect(List.of(member))).createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    Session session(Client client, Member member) throws JMSException {
        return session(client, member, Session.AUTO_ACKNOWLEDGE);
    }

    /** Of IBM's client, which takes nothing until it is asked to. Every member knows of it when this returns. */
    MessageConsumer consumer(Member member, String queue) throws JMSException {
        Session session = session(Client.IBM, member);
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        awaitNewsOf(member);
        return consumer;
    }

    /** A member tells of its consumers and its depths together, so a new depth shows that the others are up to date. */
    void awaitNewsOf(Member member) throws JMSException {
        Jms.send(session(Client.ACTIVEMQ, member), "MARKS", "mark");
        int depth = member.depth("MARKS");
        Await.until("all have news of " + member, () -> cluster.without(member).stream().filter(Member::isRunning)
                .allMatch(other -> other.sees(view -> view.stream().anyMatch(it ->
                        it.getString("name").equals(member.name())
                                && it.getJSONObject("depths").optInt("MARKS") == depth))));
    }

    /** In one transaction. */
    void send(Client client, Member member, String queue, List<String> texts) throws JMSException {
        Session session = session(client, member, Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
        session.commit();
    }

    /** Waits for that many, which must come. */
    static List<String> receive(MessageConsumer consumer, int count) throws JMSException {
        return Jms.texts(Jms.receive(consumer, count));
    }

    /** Texts that sort as they count. */
    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj("%04d"::formatted).toList();
    }

    static List<String> sorted(List<String> texts) {
        return texts.stream().sorted().toList();
    }
}
