package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Message;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import mqgate.support.Await;
import mqgate.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

@Tag("core")
class SpringTest extends WithGateway {
    private static final int CONSUMERS = 10;
    private static final int REQUESTS_EACH = 10;

    private final CountDownLatch allBusy = new CountDownLatch(CONSUMERS);

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void tenConcurrentConsumersAnswerEveryRequest(boolean transacted) throws Exception {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(gateway.connectionFactory());
        container.setDestinationName(QUEUE);
        container.setConcurrentConsumers(CONSUMERS);
        container.setSessionTransacted(transacted);
        container.setReceiveTimeout(100);
        container.setMessageListener(responder());
        container.afterPropertiesSet();
        container.start();

        CachingConnectionFactory cache = new CachingConnectionFactory(gateway.connectionFactory());
        cache.setSessionCacheSize(CONSUMERS);
        JmsTemplate template = new JmsTemplate(cache);
        template.setReceiveTimeout(Await.DEADLINE.toMillis());
        try {
            List<Future<Void>> callers = IntStream.range(0, CONSUMERS)
                    .mapToObj(caller -> Threads.inBackground(() -> call(template, "caller " + caller))).toList();
            callers.forEach(Await::result);
        } finally {
            container.shutdown();
            cache.destroy();
        }
        assertEquals(0, allBusy.getCount());
        assertEquals(List.of(), drain(QUEUE));
    }

    /** Answers nothing until ten requests are in hand at once. */
    private SessionAwareMessageListener<Message> responder() {
        return (request, own) -> {
            allBusy.countDown();
            Await.until("every consumer has a request", () -> allBusy.getCount() == 0);
            try (var producer = own.createProducer(request.getJMSReplyTo())) {
                producer.send(own.createTextMessage("answer to " + request.getBody(String.class)));
            }
        };
    }

    private static Void call(JmsTemplate template, String caller) throws Exception {
        for (String text : numbered(REQUESTS_EACH)) {
            Message reply = template.sendAndReceive(QUEUE, own -> own.createTextMessage(caller + text));
            assertEquals("answer to " + caller + text, reply.getBody(String.class));
        }
        return null;
    }
}
