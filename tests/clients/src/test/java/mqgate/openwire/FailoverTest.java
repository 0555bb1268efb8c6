package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQException;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.InvalidClientIDException;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.TransactionRolledBackException;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.TransactionInfo;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.TransportFilter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Cut links and killed gateways. */
class FailoverTest extends WithFailover {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSendWhoseAnswerIsLostIsStoredOnce(boolean kills) throws Exception {
        Session session = failingOver.session();
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        loseTheAnswer(kills, () -> {
            producer.send(session.createTextMessage("first"));
            return null;
        });
        producer.send(session.createTextMessage("second"));
        assertEquals(List.of("first", "second"), clients.drain(queue));
    }

    /** Its link fails when a thread has passed the client's own checks of a commit, and has not yet sent it. */
    private Connection connectAndFailOverBeforeACommit() throws JMSException {
        return failingOver.start(new ActiveMQConnectionFactory(failingOver.factory().getBrokerURL()) {
            @Override
            protected Transport createTransport() throws JMSException {
                return new TransportFilter(super.createTransport()) {
                    private final CompletableFuture<?> interruption = new CompletableFuture<>();

                    @Override
                    public Object request(Object command) throws IOException {
                        if (command instanceof TransactionInfo step && !interruption.isDone()
                                && step.getType() == TransactionInfo.COMMIT_ONE_PHASE) {
                            relay.cut();
                            Await.result(interruption);
                        }
                        return super.request(command);
                    }

                    @Override
                    public void transportInterupted() {
                        super.transportInterupted();
                        interruption.complete(null);
                    }
                };
            }
        }.createConnection());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransactionWhoseAcknowledgementIsLostRollsBack(boolean alsoSends) throws Exception {
        String in = Clients.name();
        Jms.send(clients.session(), in, "taken");
        Connection connection = connectAndFailOverBeforeACommit();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(session.createQueue(in));
        Jms.receive(consumer);
        if (alsoSends) {
            session.createProducer(session.createQueue(queue)).send(session.createTextMessage("answer"));
        }
        assertThrows(TransactionRolledBackException.class, session::commit);
        assertEquals(List.of(), clients.drain(queue));
        connection.close();
        assertEquals(List.of("taken"), clients.drain(in));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransactionThatHasOnlySentGoesOnBesideAConsumer(boolean sharesTheSession) throws Exception {
        String in = Clients.name();
        Connection connection = failingOver.connect();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        Session receiving = sharesTheSession ? session : connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = receiving.createConsumer(receiving.createQueue(in));
        session.createProducer(session.createQueue(queue)).send(session.createTextMessage("sent"));
        if (!sharesTheSession) {
            Jms.send(clients.session(), in, "taken");
            Jms.receive(consumer);
        }
        failOver(session);
        session.commit();
        assertEquals(List.of("sent"), clients.drain(queue));
    }

    /** The client redelivers its own copies, in the old order. The last message comes only after the failover. */
    @ParameterizedTest
    @CsvSource({"2, 2", "3, 2", "3, 3", "3, 4"})
    void aTransactionCanBeRetriedThoughItsMessagesCameBackInAnotherOrder(int held, int retried) throws Exception {
        Session sender = clients.session();
        MessageProducer producer = sender.createProducer(sender.createQueue(queue));
        Connection connection = failingOver.connect(Clients.AT_ONCE);
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        ActiveMQMessageConsumer consumer = (ActiveMQMessageConsumer) session.createConsumer(session.createQueue(queue));
        List<String> texts = List.of("0", "1", "2", "3");
        for (int number = 0; number < held; number++) {
            producer.send(sender.createTextMessage(texts.get(number)), DeliveryMode.PERSISTENT, 5 + number, 0);
            Jms.receive(consumer);
        }
        failOver(session);
        Jms.send(sender, queue, texts.subList(held, texts.size()).toArray(String[]::new));
        Await.until("all have come again", () -> consumer.getMessageSize() == texts.size() - held);
        assertThrows(TransactionRolledBackException.class, session::commit);

        assertEquals(texts.subList(0, retried), Jms.texts(Jms.receive(consumer, retried)));
        session.commit();
        connection.close();
        assertEquals(texts.subList(retried, texts.size()), clients.drain(queue));
    }

    @Test
    void allThatATransactionHeldIsReturnedWhenTheGatewayRedelivers() throws Exception {
        Jms.send(clients.session(), queue, "a", "b", "c");
        Session session = failingOver.session(Session.SESSION_TRANSACTED, Clients.SERVER_REDELIVERS);
        ActiveMQMessageConsumer consumer = (ActiveMQMessageConsumer) session.createConsumer(session.createQueue(queue));
        assertEquals(List.of("a", "b", "c"), Jms.texts(Jms.receive(consumer, 3)));
        failOver(session);
        Jms.send(clients.session(), queue, "d");
        Await.until("all have come again", () -> consumer.getMessageSize() == 1);
        assertThrows(TransactionRolledBackException.class, session::commit);
        assertEquals(List.of("a", "b", "c", "d"), Jms.texts(Jms.receive(consumer, 4)).stream().sorted().toList());
    }

    /** It acknowledges each half of its prefetch together. */
    @Test
    void aLazySubscribersBatchThatSpansAFailoverIsSettled() throws Exception {
        Connection connection = failingOver.connect("jms.prefetchPolicy.all=8");
        Session session = connection.createSession(false, Session.DUPS_OK_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createConsumer(session.createTopic(queue));
        Session publishing = clients.session();
        MessageProducer publisher = publishing.createProducer(publishing.createTopic(queue));
        publisher.send(publishing.createTextMessage("before"));
        Jms.receive(subscriber);
        failOver(session);
        for (int number = 0; number < 11; number++) {
            publisher.send(publishing.createTextMessage("after"));
        }
        Jms.receive(subscriber, 3);
        Await.until("the prefetch is full again", () -> ((ActiveMQMessageConsumer) subscriber).getMessageSize() == 8);
    }

    @Test
    void aProducersWindowIsNotLeftFullOfWhatWasLost() throws Exception {
        Session session = failingOver.session("jms.useAsyncSend=true", "jms.producerWindowSize=2000");
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        relay.swallow();
        producer.send(session.createTextMessage("lost"));
        producer.send(session.createTextMessage("lost too"));
        failOver(session);
        Await.result(Threads.inBackground(() -> {
            producer.send(session.createTextMessage("next"));
            return null;
        }));
        assertEquals("next", ((TextMessage) Jms.receive(clients.session(), queue)).getText());
    }

    @Test
    void theApplicationHearsOfAConsumerThatCannotBeRestored() throws Exception {
        Connection connection = failingOver.connect();
        CompletableFuture<JMSException> heard = new CompletableFuture<>();
        connection.setExceptionListener(heard::complete);
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        session.createConsumer(session.createQueue(queue));
        relay.refuse();
        MQQueueManager manager = gateway.queueManager("DEV.APP.SVRCONN");
        Await.until("the queue is taken", () -> opensExclusively(manager));
        relay.resume();
        assertTrue(Await.result(heard).getMessage().contains("2042"));
        manager.disconnect();
    }

    private boolean opensExclusively(MQQueueManager manager) {
        try {
            return manager.accessQueue(queue, CMQC.MQOO_INPUT_EXCLUSIVE).isOpen();
        } catch (MQException inUse) {
            return false;
        }
    }

    @Test
    void aStreamOfMessagesArrivesOnceAndInOrderThroughCutsAndAKill() throws Exception {
        List<String> texts = IntStream.range(0, 150).mapToObj(Integer::toString).toList();
        Session receiving = failingOver.session();
        MessageConsumer consumer = receiving.createConsumer(receiving.createQueue(queue));
        Session sending = failingOver.session();
        Future<?> sender = Threads.inBackground(() -> {
            Jms.send(sending, queue, texts.toArray(String[]::new));
            return null;
        });
        for (String text : texts) {
            assertEquals(text, ((TextMessage) Jms.receive(consumer)).getText());
            if (text.equals("50")) {
                gateway.restart();
            } else if (text.endsWith("0")) {
                relay.cut();
            }
        }
        Await.result(sender);
        Jms.send(sending, queue, "end");
        assertEquals("end", ((TextMessage) Jms.receive(consumer)).getText());
    }

    @Test
    void aClientReplacesItsOwnConnectionThatStillLooksOpen() throws Exception {
        ActiveMQConnection old = failingOver.connect("jms.clientID=" + queue);
        ActiveMQConnection returned = (ActiveMQConnection) clients.factory().createConnection();
        ConnectionInfo login = old.getConnectionInfo().copy();
        assertThrows(InvalidClientIDException.class, () -> returned.syncSendPacket(login));
        relay.stall();
        login.setFailoverReconnect(true);
        returned.syncSendPacket(login);
        gateway.awaitLog("the client has connected again");
        Jms.abandon(returned);
        relay.resume();
    }
}
