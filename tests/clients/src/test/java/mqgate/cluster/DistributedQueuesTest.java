package mqgate.cluster;

import static java.util.stream.Collectors.groupingBy;
import static mqgate.cluster.Client.ACTIVEMQ;
import static mqgate.cluster.Client.IBM;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Where messages go, and when they move. */
class DistributedQueuesTest extends WithCluster {
    /** Each is also the name of a queue. */
    enum Unit { ORDER, WORK, GROUP }

    @Override
    String toml() {
        return """
                [queues]
                SPREAD = { distributed = true, forward_delay = '100ms' }
                STAYING = { distributed = true, forward_delay = 'never' }
                RANDOM = { distributed = true, balance = 'random' }
                LOCAL = { distributed = true, forward_delay = 'never', prefer_local = true }
                WANTED = { distributed = true, forward_delay = 'never' }
                BLIND = { distributed = true, forward_delay = 'never', prefer_consumers = false }
                ORDER = { distributed = true, forward_delay = '100ms' }
                WORK = { distributed = true, forward_delay = '100ms', unit_of_work = true }
                GROUP = { distributed = true, forward_delay = '100ms' }
                BUSY = { distributed = true, forward_delay = '100ms' }
                WHOLE = {}
                """;
    }

    @Test
    void roundRobinSpreadsEvenlyAndForwardingEmptiesAMemberWithoutConsumers() throws Exception {
        send(IBM, a, "SPREAD", numbers(0, 1500));
        send(ACTIVEMQ, b, "SPREAD", numbers(1500, 3000));
        assertEquals(List.of(1000, 1000, 1000), cluster.awaitDepth("SPREAD", 3000));

        List<MessageConsumer> idle = List.of(consumer(a, "SPREAD"), consumer(b, "SPREAD"));
        Await.until("all lie on a and b",
                () -> c.depth("SPREAD") == 0 && a.depth("SPREAD") + b.depth("SPREAD") == 3000);

        for (MessageConsumer consumer : idle) {
            consumer.close();
        }
        Session session = session(ACTIVEMQ, c, Session.DUPS_OK_ACKNOWLEDGE);
        assertEquals(numbers(0, 3000), sorted(Jms.texts(Jms.receive(session, "SPREAD", 3000))));
        cluster.awaitDepth("SPREAD", 0);
    }

    @Test
    void withoutForwardingAConsumerGetsOnlyWhatLiesOnItsMember() throws Exception {
        send(IBM, a, "STAYING", numbers(0, 9));
        cluster.awaitDepth("STAYING", 9);
        assertEquals(3, Jms.drain(consumer(b, "STAYING")).size());
        assertEquals(List.of(3, 0, 3), cluster.awaitDepth("STAYING", 6));
    }

    @Test
    void randomBalanceUsesEveryMemberInNoFixedTurn() throws Exception {
        send(ACTIVEMQ, a, "RANDOM", numbers(0, 300));
        List<Integer> depths = cluster.awaitDepth("RANDOM", 300);
        // Six standard deviations.
        assertTrue(depths.stream().allMatch(depth -> depth > 50), depths::toString);
        List<String> here = Jms.texts(Jms.browse(session(ACTIVEMQ, a), "RANDOM"));
        assertEquals(3, here.stream().map(text -> Integer.parseInt(text) % 3).distinct().count());
    }

    @Test
    void theLocalMemberIsPreferredUnlessOnlyAnotherHasConsumers() throws Exception {
        send(IBM, b, "LOCAL", numbers(0, 6));
        assertEquals(List.of(0, 6, 0), cluster.awaitDepth("LOCAL", 6));
        consumer(c, "LOCAL");
        send(IBM, b, "LOCAL", numbers(6, 9));
        assertEquals(List.of(0, 6, 3), cluster.awaitDepth("LOCAL", 9));
    }

    @Test
    void membersWithConsumersArePreferredUnlessThatIsTurnedOff() throws Exception {
        consumer(b, "WANTED");
        consumer(c, "WANTED");
        consumer(c, "BLIND");
        send(IBM, a, "WANTED", numbers(0, 12));
        send(IBM, a, "BLIND", numbers(0, 12));
        assertEquals(List.of(0, 6, 6), cluster.awaitDepth("WANTED", 12));
        assertEquals(List.of(4, 4, 4), cluster.awaitDepth("BLIND", 12));
    }

    @ParameterizedTest
    @EnumSource
    void aUnitFromProducersOnAllMembersLiesOnOneAndMovesWhole(Unit kind) throws Exception {
        String queue = kind.name();
        List<String> units = numbers(0, 20);
        for (int part = 1; part <= 3; part++) {
            Client client = part == 2 ? ACTIVEMQ : IBM;
            Session session = session(client, cluster.members().get(part - 1), Session.SESSION_TRANSACTED);
            for (String unit : units) {
                Jms.send(session, queue, part(client, session, kind, unit, part));
            }
            session.commit();
        }
        List<Integer> depths = cluster.awaitDepth(queue, 60);
        assertTrue(depths.stream().allMatch(depth -> depth < 60), depths::toString);
        for (Member member : cluster.members()) {
            List<String> here = Jms.texts(Jms.browse(session(IBM, member), queue));
            assertEquals(member.depth(queue), here.size());
            assertWholeAndInOrder(here);
        }
        List<String> received = receive(consumer(b, queue), 60);
        assertWholeAndInOrder(received);
        cluster.awaitDepth(queue, 0);
    }

    private static Message part(Client client, Session session, Unit kind, String unit, int number)
            throws JMSException {
        Message message = session.createTextMessage(unit + " " + number);
        Map<String, Object> properties = switch (kind) {
            case ORDER -> Map.of(client.property("UnitOfOrder"), unit);
            case WORK -> Map.of(client.property("UnitOfWork"), unit, client.property("UnitOfWorkSequenceNumber"),
                    number, client.property("IsUnitOfWorkEnd"), number == 3);
            case GROUP -> Map.of("JMSXGroupID", unit, "JMSXGroupSeq", number);
        };
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    private static void assertWholeAndInOrder(List<String> texts) {
        texts.stream().collect(groupingBy(text -> text.split(" ")[0])).forEach((unit, parts) ->
                assertEquals(List.of(unit + " 1", unit + " 2", unit + " 3"), parts));
    }

    @Test
    void aUnitStaysWhileOneOfItsMessagesIsBeingProcessed() throws Exception {
        Session worker = session(IBM, a, Session.SESSION_TRANSACTED);
        MessageConsumer first = worker.createConsumer(worker.createQueue("BUSY"));
        awaitNewsOf(a);
        Session producer = session(IBM, c);
        for (String unit : List.of("busy", "idle")) {
            for (int number = 1; number <= 3; number++) {
                Jms.send(producer, "BUSY", part(IBM, producer, Unit.ORDER, unit, number));
            }
        }
        assertEquals(List.of(6, 0, 0), cluster.awaitDepth("BUSY", 6));
        assertEquals(List.of("busy 1"), receive(first, 1));
        first.close();

        MessageConsumer second = consumer(b, "BUSY");
        assertEquals(List.of("idle 1", "idle 2", "idle 3"), receive(second, 3));
        Jms.send(producer, "BUSY", part(IBM, producer, Unit.ORDER, "busy", 4));
        assertNull(second.receiveNoWait());

        worker.rollback();
        Message again = Jms.receive(second);
        assertEquals(List.of("busy 1", 2), List.of(again.getBody(String.class),
                again.getIntProperty("JMSXDeliveryCount")));
        assertEquals(List.of("busy 2", "busy 3", "busy 4"), receive(second, 3));
    }

    @Test
    void anOrdinaryQueueLiesOnOneMemberInOrderAndFollowsItsConsumers() throws Exception {
        List<Session> producers = List.of(session(IBM, a), session(ACTIVEMQ, b), session(IBM, c));
        List<String> sent = numbers(0, 30);
        for (int index = 0; index < sent.size(); index++) {
            Jms.send(producers.get(index % 3), "WHOLE", sent.get(index));
        }
        assertTrue(cluster.awaitDepth("WHOLE", 30).contains(30));
        List<String> received = new ArrayList<>();
        for (Member member : List.of(c, a, b)) {
            received.addAll(Jms.texts(Jms.receive(session(IBM, member), "WHOLE", 10)));
        }
        assertEquals(sent, received);
    }

    @Test
    void aDefinitionMadeThroughOneMemberHoldsOnAllAsSoonAsItIsAnswered() throws Exception {
        Session session = session(IBM, b);
        a.gateway().run("mqsc", "DEFINE QLOCAL(LATE)");
        Jms.send(session, "LATE", "hello");
        assertEquals(List.of("hello"), Jms.texts(Jms.receive(session(IBM, c), "LATE", 1)));
        c.gateway().run("mqsc", "ALTER QLOCAL(LATE) PUT(DISABLED)");
        assertEquals(CMQC.MQRC_PUT_INHIBITED,
                Jms.reason(assertThrows(JMSException.class, () -> Jms.send(session, "LATE", "refused"))));
        a.gateway().run("mqsc", "DELETE QLOCAL(LATE)");
        assertEquals(CMQC.MQRC_UNKNOWN_OBJECT_NAME,
                Jms.reason(assertThrows(JMSException.class, () -> Jms.send(session, "LATE", "refused"))));
    }
}
