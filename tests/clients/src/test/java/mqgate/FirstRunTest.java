package mqgate;

import static mqgate.WithGateway.assertReason;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.constants.CMQC;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import mqgate.support.Child;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One flag and no file, around a command that tells where the gateway is. */
class FirstRunTest {
    private static final Pattern PORT = Pattern.compile("port (\\d+)\\.");

    @Test
    void oneFlagIsEnoughForARequestAndItsReply(@TempDir Path directory) throws Exception {
        Child serve = Child.start("mqgate", directory, Map.of("TMPDIR", directory.toString()),
                List.of(Gateway.binary().toString(), "serve", "--queue", "ORDERS.IN", "--",
                        "sh", "-c", "echo port $MQGATE_MQ_PORT.; exec cat"));
        try {
            serve.awaitReady(() -> PORT.matcher(serve.log()).find());
            Matcher port = PORT.matcher(serve.log());
            port.find();
            Endpoint gateway = () -> Integer.parseInt(port.group(1));
            try (Connection connection = gateway.connect()) {
                Session session = connection.createSession();
                TemporaryQueue replies = session.createTemporaryQueue();
                Message request = session.createTextMessage("ping");
                request.setJMSReplyTo(replies);
                Jms.send(session, "ORDERS.IN", request);
                session.createProducer(Jms.receive(session, "ORDERS.IN").getJMSReplyTo())
                        .send(session.createTextMessage("pong"));
                assertEquals("pong", Jms.receive(session.createConsumer(replies)).getBody(String.class));
                assertReason(CMQC.MQRC_UNKNOWN_OBJECT_NAME, () -> Jms.send(session, "ORDERS.OUT", "lost"));
            }
        } finally {
            serve.terminate();
        }
    }
}
