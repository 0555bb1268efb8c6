package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Threads;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Holds the server's answers back, so that a receive, its end and a message cross in a chosen order. */
class CrossingsTest extends WithGateway {
    private static final int WAIT_MILLIS = 300;
    /** Lets a step reach the server. If it is too short, another order is tested, with the same outcome. */
    private static final int STEP_MILLIS = 50;

    @ParameterizedTest
    @ValueSource(strings = {"send close", "close send", "close timeout send", "timeout close send",
        "timeout send close", "send timeout close", "send close timeout", "stop timeout send", "send stop timeout"})
    void aCommitTakesOnlyWhatWasReceived(String steps) throws Exception {
        List<Message> seen = new ArrayList<>();
        try (Relay relay = Relay.to(gateway.port()); Connection link = relay.connect()) {
            Session work = link.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = consumer(work);
            relay.stall(Relay.Direction.TO_CLIENT);
            Future<Message> receive = Threads.inBackground(() -> receiveUnlessClosed(consumer));
            List<Future<?>> ends = new ArrayList<>();
            for (String step : steps.split(" ")) {
                Thread.sleep(STEP_MILLIS);
                switch (step) {
                    case "send" -> Jms.send(session, QUEUE, "a");
                    case "timeout" -> Thread.sleep(WAIT_MILLIS);
                    default -> ends.add(Threads.inBackground(() -> {
                        (step.equals("close") ? consumer : (AutoCloseable) link::stop).close();
                        return null;
                    }));
                }
            }
            Thread.sleep(STEP_MILLIS);
            relay.resume();
            ends.forEach(Await::result);
            link.start();
            seen.add(Await.result(receive));
            work.commit();
        }
        seen.removeIf(message -> message == null);
        seen.addAll(Jms.drain(session, QUEUE));
        assertEquals(List.of("a"), Jms.texts(seen));
    }

    private static Message receiveUnlessClosed(MessageConsumer consumer) throws Exception {
        try {
            return consumer.receive(WAIT_MILLIS);
        } catch (javax.jms.IllegalStateException closedFirst) {
            return null;
        }
    }
}
