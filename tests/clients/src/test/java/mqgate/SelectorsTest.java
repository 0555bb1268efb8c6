package mqgate;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.InvalidSelectorException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.QueueBrowser;
import javax.jms.Session;
import javax.jms.Topic;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class SelectorsTest extends WithGateway {
    /** Each selector, and the messages of {@link #sendSamples} that it picks. Message c has no properties. */
    private static final String TABLE = """
            n = 1                                        | a
            n <> 1                                       | b
            n >= 1 AND n < 20                            | a
            n * 2 + 1 = 41                               | b
            -n < -(3 - 1) / 2                            | b
            n BETWEEN 1 AND 20                           | ab
            n NOT BETWEEN 2 AND 19                       | ab
            price > 2.5E0                                | b
            price = 1.5 AND price > n                    | a
            big = 9007199254740993                       | a
            colour = 'red'                               | a
            colour = 'it''s 5% <&>'                      | b
            colour IN ('red', 'green')                   | a
            colour NOT IN ('red', 'green')               | b
            colour LIKE 'r_d'                            | a
            colour NOT LIKE 'r%'                         | b
            colour LIKE '%5!%%' ESCAPE '!'               | b
            colour IS NULL                               | c
            colour is not null                           | ab
            Colour = 'red'                               |
            urgent                                       | a
            NOT urgent                                   | b
            urgent = FALSE                               | b
            missing = 1                                  |
            NOT (missing = 1)                            |
            missing = 1 OR n = 1                         | a
            NOT (missing = 1 AND n = 1)                  | b
            NOT (missing = 1 OR n = 1)                   |
            missing + 1 > 0 OR missing IS NULL           | abc
            n = 20 OR n = 1 AND colour = 'none'          | b
            n = '1'                                      |
            JMSType = 'order'                            | a
            JMSCorrelationID = 'batch-7'                 | b
            JMSPriority > 3                              | ab
            JMSDeliveryMode = 'NON_PERSISTENT'           | c
            JMSTimestamp > 0 AND JMSMessageID LIKE 'ID:%' | abc
            """;

    @Test
    @Tag("core")
    void browsersAndSubscribersSeeWhatTheirSelectorsPick() throws Exception {
        Queue queue = session.createQueue(QUEUE);
        Topic topic = session.createTopic("dev/samples");
        sendSamples(queue);
        assertAll(TABLE.lines().map(row -> row.split("\\|", -1)).map(row -> () -> {
            try (QueueBrowser browser = session.createBrowser(queue, row[0]);
                    MessageConsumer subscriber = session.createConsumer(topic, row[0])) {
                Enumeration<?> browsed = browser.getEnumeration();
                List<Message> seen = Collections.list(browsed).stream().map(Message.class::cast).toList();
                assertEquals(row[1].strip(), String.join("", Jms.texts(seen)), "browsing " + row[0]);
                sendSamples(topic);
                assertEquals(row[1].strip(), String.join("", Jms.texts(Jms.drain(subscriber))), "topic " + row[0]);
            }
        }));
    }

    @Test
    void aListenerTakesOnlyWhatItsSelectorPicks() throws Exception {
        Queue queue = session.createQueue(QUEUE);
        CompletableFuture<Message> heard = new CompletableFuture<>();
        connection.createSession().createConsumer(queue, "n > 1").setMessageListener(heard::complete);
        sendSamples(queue);
        assertEquals("b", Await.result(heard).getBody(String.class));
        assertEquals(List.of("a", "c"), drain(QUEUE));
    }

    @Test
    @Tag("core")
    void aBadSelectorIsRefusedWhenTheConsumerIsMade() throws Exception {
        for (Destination destination : List.of(session.createQueue(QUEUE), session.createTopic("dev/samples"))) {
            assertAll(Stream.of("n =", "(n = 1", "colour = 'red", "n BETWEEN 1", "n IN ()", "n == 1", "AND = 1")
                    .map(bad -> () -> assertThrows(InvalidSelectorException.class,
                            () -> session.createConsumer(destination, bad), bad)));
        }
    }

    @Test
    void aSelectorSearchesABacklogThatIsLargerThanTheCache() throws Exception {
        byte[] body = randomBytes(256 * 1024);
        Session work = transacted();
        for (int number = 0; number < 160; number++) {
            BytesMessage message = work.createBytesMessage();
            message.writeBytes(body);
            message.setIntProperty("n", number);
            Jms.send(work, QUEUE, message);
        }
        work.commit();
        assertPicks(List.of(0, 80, 159), body);
        crashAndConnect();
        assertPicks(List.of(1, 81, 158), body);
    }

    private void assertPicks(List<Integer> numbers, byte[] body) throws JMSException {
        String selector = numbers.stream().map(number -> "n = " + number).collect(Collectors.joining(" OR "));
        try (MessageConsumer consumer = session.createConsumer(session.createQueue(QUEUE), selector)) {
            List<Integer> picked = new ArrayList<>();
            for (Message message : Jms.drain(consumer)) {
                picked.add(message.getIntProperty("n"));
                assertArrayEquals(body, message.getBody(byte[].class));
            }
            assertEquals(numbers, picked);
        }
    }

    private void sendSamples(Destination destination) throws JMSException {
        Message a = sample("a", Map.of("n", 1, "price", 1.5, "big", 9007199254740993L,
                "colour", "red", "urgent", true));
        a.setJMSType("order");
        Message b = sample("b", Map.of("n", (short) 20, "price", 2.75f, "big", 9007199254740992L,
                "colour", "it's 5% <&>", "urgent", false));
        b.setJMSCorrelationID("batch-7");
        try (MessageProducer producer = session.createProducer(destination)) {
            producer.send(a);
            producer.send(b);
            producer.send(sample("c", Map.of()), DeliveryMode.NON_PERSISTENT, 3, 0);
        }
    }

    private Message sample(String text, Map<String, Object> properties) throws JMSException {
        Message message = session.createTextMessage(text);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }
}
