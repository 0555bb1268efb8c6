package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Load;
import mqgate.support.Threads;
import org.junit.jupiter.api.Test;

/** SIGTERM, as ActiveMQ's client meets it. */
class FailoverStopTest extends WithOpenWire {
    @Override
    Gateway startGateway() throws Exception {
        return Gateway.start("queues.'DEV.QUEUE.2'.max_depth = 999999\nqueues.FLOOD.max_depth = 999999", "");
    }

    private void assertOrderlyEnd() {
        assertEquals(0, gateway.awaitExit());
        assertEquals(List.of(), gateway.logLines("stop_timeout"));
        gateway.restart();
    }

    @Test
    void aTransactionFinishesAndNobodyElseGetsIn() throws Exception {
        String requests = Clients.name();
        String answers = Clients.name();
        Jms.send(clients.session(), requests, "request");
        Session work = clients.session(Session.SESSION_TRANSACTED);
        Jms.receive(work.createConsumer(work.createQueue(requests)));
        // Its answer shows that the gateway has read the transaction's beginning.
        MessageProducer producer = work.createProducer(work.createQueue(answers));

        gateway.signal("TERM");
        gateway.awaitLog("stopping");
        assertThrows(JMSException.class, clients::connect);
        producer.send(work.createTextMessage("answer"));
        work.commit();
        assertOrderlyEnd();
        assertEquals(List.of(), clients.drain(requests));
        assertEquals(List.of("answer"), clients.drain(answers));
    }

    @Test
    void aMessageInHandIsAcknowledgedAndNoOtherIsSent() throws Exception {
        String queue = Clients.name();
        Jms.send(clients.session(), queue, "in hand");
        Session session = clients.session(Session.CLIENT_ACKNOWLEDGE);
        Message message = Jms.receive(session.createConsumer(session.createQueue(queue)));

        gateway.signal("TERM");
        gateway.awaitLog("stopping");
        Jms.send(session, queue, "later");
        message.acknowledge();
        assertOrderlyEnd();
        List<Message> left = Jms.browse(clients.session(), queue);
        assertEquals(List.of("later"), Jms.texts(left));
        assertFalse(left.get(0).getJMSRedelivered());
    }

    @Test
    void anIdleConsumerDoesNotHoldTheStopUntilItsDeadline() throws Exception {
        String queue = Clients.name();
        Jms.send(clients.session(), queue, "never acknowledged");
        Session session = clients.session(Session.CLIENT_ACKNOWLEDGE);
        Jms.receive(session.createConsumer(session.createQueue(queue)));
        gateway.signal("TERM");
        assertOrderlyEnd();
        assertEquals(List.of("never acknowledged"), clients.drain(queue));
    }

    @Test
    void sendsThatAwaitNoAnswerAreAllStored() throws Exception {
        Session session = clients.session("jms.useAsyncSend=true");
        MessageProducer producer = session.createProducer(session.createQueue("FLOOD"));
        AtomicInteger sent = new AtomicInteger();
        var flood = Threads.inBackground(() -> assertThrows(JMSException.class, () -> {
            while (sent.get() < 200_000) {
                producer.send(session.createTextMessage(Integer.toString(sent.get())));
                sent.incrementAndGet();
                Thread.sleep(0, 1);
            }
        }));
        Await.until("some are sent", () -> sent.get() > 100);
        gateway.signal("TERM");
        Await.result(flood);
        assertOrderlyEnd();
        List<String> stored = Jms.texts(Jms.browse(clients.session(), "FLOOD"));
        assertEquals(IntStream.range(0, sent.get()).mapToObj(Integer::toString).toList(),
                stored.stream().limit(sent.get()).toList());
    }

    @Test
    void aRestartUnderLoadLosesNothingAndTheClientCarriesOn() throws Exception {
        Clients lasting = Clients.failingOver(gateway.openWirePort());
        try {
            Load.carryAcrossRestart(lasting.connect(Clients.AT_ONCE), gateway);
        } finally {
            lasting.closeAll();
        }
    }
}
