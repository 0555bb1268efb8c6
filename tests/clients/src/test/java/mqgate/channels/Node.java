package mqgate.channels;

import com.ibm.mq.jms.MQConnectionFactory;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.Scratch;

/** A named gateway in a network, with an application's transacted session and an operator's commands. */
final class Node implements AutoCloseable {
    final String name;
    final Gateway gateway;
    private Connection connection;
    private Session session;

    Node(String name) throws IOException {
        this.name = name;
        gateway = Gateway.start("name = '" + name + "'\n", "");
    }

    /** A sender to the port, and a transmission queue of the given name. It retries without delay. */
    static String sender(String channel, String queue, int port, String attributes) {
        return "DEFINE QLOCAL(" + queue + ") USAGE(XMITQ) MAXDEPTH(99999)\n"
                + "DEFINE CHANNEL(" + channel + ") CHLTYPE(SDR) XMITQ(" + queue + ") SHORTRTY(999999) SHORTTMR(0) "
                + "CONNAME('" + Ports.HOST + "(" + port + ")') " + attributes + "\n";
    }

    static String receiver(String channel, String attributes) {
        return "DEFINE CHANNEL(" + channel + ") CHLTYPE(RCVR) " + attributes + "\n";
    }

    int port() {
        return gateway.port();
    }

    /** Starts again with these settings and definitions. */
    void define(String toml, String mqsc) throws IOException, JMSException {
        disconnect();
        gateway.configure("name = '" + name + "'\n" + toml, mqsc);
        gateway.restart();
    }

    void loseStore() throws JMSException {
        disconnect();
        gateway.kill();
        Scratch.delete(gateway.directory().resolve("data"));
        gateway.restart();
    }

    Session session() throws JMSException {
        if (connection == null) {
            MQConnectionFactory factory = gateway.connectionFactory();
            factory.setQueueManager(name);
            connection = factory.createConnection();
            connection.start();
            session = connection.createSession(Session.SESSION_TRANSACTED);
        }
        return session;
    }

    void disconnect() throws JMSException {
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }

    /** Runs a command of mqgate's, which must end with this status, and gives what it printed. */
    String command(int status, String... words) {
        List<String> command = new ArrayList<>(List.of(Gateway.binary().toString()));
        command.addAll(List.of(words));
        command.addAll(List.of("--url", Ports.HOST + ":" + gateway.httpPort()));
        Child child = Child.start("mqgate", gateway.directory(), Map.of(), command);
        if (child.awaitExit() != status) {
            throw new AssertionError(command + " ended with status " + child.awaitExit() + ":\n" + child.log());
        }
        return child.log();
    }

    String mqsc(String command) {
        return command(0, "mqsc", command);
    }

    void awaitStatus(String channel, String... fragments) {
        Await.until(channel + " shows " + List.of(fragments), () -> {
            String status = mqsc("DISPLAY CHSTATUS(" + channel + ")");
            return List.of(fragments).stream().allMatch(status::contains);
        });
    }

    int depth(String queue) {
        String row = command(0, "status").lines().filter(line -> line.startsWith(queue + " ")).findFirst()
                .orElseThrow();
        return Integer.parseInt(row.split(" +")[1]);
    }

    void awaitEmpty(String queue) {
        Await.until(queue + " at " + name + " is empty", () -> depth(queue) == 0);
    }

    @Override
    public void close() throws JMSException {
        try (gateway) {
            disconnect();
        }
    }
}
