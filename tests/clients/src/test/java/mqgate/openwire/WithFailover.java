package mqgate.openwire;

import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import javax.jms.JMSException;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Threads;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Clients that reach the gateway through a link that can fail, and connect again by themselves. */
abstract class WithFailover extends WithOpenWire {
    Relay relay;
    Clients failingOver;
    String queue;

    @BeforeEach
    void startRelay() throws Exception {
        relay = Relay.to(gateway.openWirePort());
        failingOver = Clients.failingOver(relay.port());
        queue = Clients.name();
    }

    @AfterEach
    void stopRelay() {
        failingOver.closeAll();
        relay.close();
    }

    /** The gateway does what the call asks, which shows as a message on the queue, and its answer is lost. */
    void loseTheAnswer(boolean kills, Callable<?> call) throws Exception {
        Session watcher = clients.session();
        relay.stall(Relay.Direction.TO_CLIENT);
        Future<?> pending = Threads.inBackground(call);
        Await.until("the call has taken effect", () -> !Jms.browse(watcher, queue).isEmpty());
        relay.refuse();
        if (kills) {
            gateway.restart();
        }
        relay.resume();
        Await.result(pending);
    }

    /** The first call's answer shows that the client is back, and the second follows all that it repeats. */
    void failOver(Session session) throws JMSException {
        relay.cut();
        session.createProducer(session.createQueue(queue)).close();
        session.createProducer(session.createQueue(queue)).close();
    }
}
