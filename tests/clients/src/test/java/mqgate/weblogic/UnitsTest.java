package mqgate.weblogic;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageFormatException;
import javax.jms.MessageProducer;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;
import mqgate.units.OrderThenCancel;
import org.junit.jupiter.api.Test;
import weblogic.jms.extensions.WLMessage;
import weblogic.jms.extensions.WLMessageProducer;

/** Units of order and of work. */
class UnitsTest extends WithDomain {
    @Override
    String module() {
        return Domain.queue("Orders", "") + Domain.queue("Batches", ASSEMBLES) + Domain.queue("Errors", "")
                + Domain.queue("Fragile", ASSEMBLES + "<delivery-failure-params><redelivery-limit>0</redelivery-limit>"
                        + "<error-destination>Errors</error-destination></delivery-failure-params>")
                + Domain.factory("Generated", unit(".System")) + Domain.factory("Named", unit("ledger"));
    }

    private static String unit(String name) {
        return "<default-delivery-params><default-unit-of-order>" + name
                + "</default-unit-of-order></default-delivery-params>";
    }

    private void sendPart(String queue, String unit, int number, boolean isEnd) throws Exception {
        try (MessageProducer producer = producer(queue)) {
            producer.send(PlainProgram.part(session.createTextMessage(unit + number), unit, number, isEnd));
        }
    }

    private static List<Message> parts(Message unit) throws JMSException {
        return ((ArrayList<?>) ((ObjectMessage) unit).getObject()).stream().map(Message.class::cast).toList();
    }

    @Test
    void anOrderAndItsCancellationAreNeverProcessedOutOfOrder() throws Exception {
        OrderThenCancel.check(connection, queue("Orders"),
                (producer, message, unit) -> ((WLMessageProducer) producer).setUnitOfOrder(unit));
    }

    @Test
    void aTransactionTakesSeveralOfAUnitAndItsRollbackFreesThemForAnother() throws Exception {
        WLMessageProducer producer = producer("Orders");
        producer.setUnitOfOrder("book 📕");
        TextMessage reused = session.createTextMessage();
        for (String text : List.of("1", "2", "3", "free")) {
            reused.setText(text);
            producer.setUnitOfOrder(text.equals("free") ? null : "book 📕");
            producer.send(reused);
        }
        Session work = transacted();
        MessageConsumer first = work.createConsumer(queue("Orders"));
        MessageConsumer second = session.createConsumer(queue("Orders"));
        assertEquals("book 📕", ((WLMessage) Jms.receive(first)).getUnitOfOrder());
        assertEquals("2", text(Jms.receive(first)));
        assertEquals(List.of("free"), Jms.texts(Jms.drain(second)));
        work.rollback();
        for (String text : List.of("1", "2", "3")) {
            Message again = Jms.receive(second);
            assertEquals(List.of(text, !text.equals("3")), List.of(text(again), again.getJMSRedelivered()));
        }
    }

    @Test
    void aFactoryNamesTheUnitOrGivesEachSessionItsOwn() throws Exception {
        Connection generated = connect("jms/Generated");
        Session shared = generated.createSession();
        Session named = connect("jms/Named").createSession();
        for (Session sender : List.of(shared, shared, generated.createSession(), named)) {
            sender.createProducer(queue("Orders")).send(sender.createMessage());
        }
        List<String> units = new ArrayList<>();
        for (Message message : Jms.receive(session, "Orders", 4)) {
            units.add(message.getStringProperty("JMS_BEA_UnitOfOrder"));
        }
        assertEquals(units.get(0), units.get(1));
        assertEquals(3, Set.copyOf(units).size());
        assertEquals("ledger", units.get(3));
    }

    @Test
    void aPlainProgramReceivesAHundredPartsAtOnce() throws Exception {
        assertEquals(PlainProgram.expectedOutput(), domain.runPlainProgram("t3://" + domain.address()));
        assertNull(session.createConsumer(queue("Batches")).receiveNoWait());
    }

    @Test
    void aUnitCompletedLaterOvertakesAnOpenOneAndBadNumbersAreRefused() throws Exception {
        MessageConsumer consumer = session.createConsumer(queue("Batches"));
        sendPart("Batches", "open", 2, true);
        assertNull(consumer.receiveNoWait());
        for (int number : new int[] {0, 2, 3}) {
            assertThrows(JMSException.class, () -> sendPart("Batches", "open", number, false));
        }
        sendPart("Batches", "late", 1, false);
        sendPart("Batches", "late", 2, true);
        producer("Batches").send(session.createTextMessage("alone"));
        assertEquals(List.of("late1", "late2"), Jms.texts(parts(Jms.receive(consumer))));
        assertEquals("alone", text(Jms.receive(consumer)));
        sendPart("Batches", "open", 1, false);
        assertEquals(List.of("open1", "open2"), Jms.texts(parts(Jms.receive(consumer))));
    }

    @Test
    void partsKeepTheirTypesAndTheUnitHasTheHeadersOfItsEnd() throws Exception {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeInt(7);
        MapMessage map = session.createMapMessage();
        map.setLong("n", 8);
        Message end = session.createObjectMessage(new BigInteger("9"));
        end.setJMSCorrelationID("order 17");
        end.setStringProperty("region", "EU");
        end.setJMSReplyTo(queue("Errors"));
        WLMessageProducer producer = producer("Batches");
        producer.setCompressionThreshold(0);
        producer.send(PlainProgram.part(end, "mixed", 3, true));
        producer.send(PlainProgram.part(bytes, "mixed", 1, false));
        producer.send(PlainProgram.part(map, "mixed", 2, false));

        Message unit = Jms.receive(session.createConsumer(queue("Batches")));
        assertEquals(List.of(end.getJMSMessageID(), "order 17", "EU", "mixed"), List.of(unit.getJMSMessageID(),
                unit.getJMSCorrelationID(), unit.getObjectProperty("region"),
                unit.getObjectProperty("JMS_BEA_UnitOfWork")));
        List<Message> parts = parts(unit);
        assertEquals(parts, unit.getBody(List.class));
        assertEquals(7, ((BytesMessage) parts.get(0)).readInt());
        assertEquals(8, ((MapMessage) parts.get(1)).getLong("n"));
        assertEquals(new BigInteger("9"), ((ObjectMessage) parts.get(2)).getObject());
        assertNull(unit.getJMSReplyTo());
        assertEquals(queue("Errors"), parts.get(2).getJMSReplyTo());
        assertThrows(MessageFormatException.class, () -> producer("Orders").send(unit));
    }

    @Test
    void aUnitIsSettledAsOneInEveryMode() throws Exception {
        for (int number = 1; number <= 30; number++) {
            sendPart("Batches", "w", number, number == 30);
        }
        Session work = transacted();
        assertEquals(30, parts(Jms.receive(work.createConsumer(queue("Batches")))).size());
        Session client = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = client.createConsumer(queue("Batches"));
        Future<Message> rival = Threads.inBackground(() -> Jms.receive(consumer));
        work.rollback();
        assertEquals(30, parts(Await.result(rival)).size());
        client.recover();
        assertEquals(3, Jms.receive(consumer).getIntProperty("JMSXDeliveryCount"));
        client.close();

        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        Session listening = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        listening.createConsumer(queue("Batches")).setMessageListener(heard::add);
        Await.until("the listener has it", () -> !heard.isEmpty());
        assertEquals(30, parts(heard.peek()).size());
        heard.remove().acknowledge();
        listening.close();
        assertEquals(List.of(), Jms.drain(session, "Batches"));
    }

    @Test
    void aUnitMayBeLongerThanAnyMessageAndIsTakenInATransaction() throws Exception {
        String body = "x".repeat(3_000_000);
        for (int number = 1; number <= 3; number++) {
            producer("Batches").send(PlainProgram.part(session.createTextMessage(body), "big", number, number == 3));
        }
        Session work = transacted();
        List<String> bodies = Jms.texts(parts(Jms.receive(work.createConsumer(queue("Batches")))));
        assertTrue(bodies.equals(List.of(body, body, body)));
        work.commit();
        work.close();
        assertEquals(List.of(), Jms.drain(session, "Batches"));
    }

    @Test
    void aUnitPastItsLimitReachesTheErrorDestinationAsParts() throws Exception {
        sendPart("Fragile", "w", 1, false);
        sendPart("Fragile", "w", 2, true);
        Session work = transacted();
        Jms.receive(work.createConsumer(queue("Fragile")));
        work.rollback();
        assertEquals(List.of("w1", "w2"), Jms.texts(Jms.receive(session, "Errors", 2)));
    }
}
