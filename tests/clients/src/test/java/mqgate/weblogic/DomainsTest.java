package mqgate.weblogic;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Hashtable;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.ResourceAllocationException;
import javax.jms.Session;
import javax.jms.Topic;
import javax.jms.TransactionRolledBackException;
import javax.naming.AuthenticationException;
import javax.naming.CommunicationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import mqgate.support.Await;
import mqgate.support.Certificates;
import mqgate.support.Jms;
import mqgate.support.Metrics;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Threads;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import weblogic.jms.extensions.ConsumerClosedException;
import weblogic.jms.extensions.WLMessage;
import weblogic.jms.extensions.WLMessageProducer;
import weblogic.jms.extensions.WLSession;

/** What needs gateways of its own: restarts, forwarding, logins, TLS and a published module. */
class DomainsTest {
    private static Connection connect(Context jndi, String factory) throws NamingException, JMSException {
        Connection connection = ((ConnectionFactory) jndi.lookup(factory)).createConnection();
        connection.start();
        return connection;
    }

    @Test
    void whatIsSentToAnImportedDestinationArrivesOnceThoughBothGatewaysRestart() throws Exception {
        String imports = """
                <saf-imported-destinations name="Imports">
                  <saf-queue name="Sales"><remote-jndi-name>jms/all-sales</remote-jndi-name></saf-queue>
                  <saf-topic name="Alerts"><remote-jndi-name>jms/Alerts</remote-jndi-name></saf-topic>
                  <jndi-prefix>central/</jndi-prefix><saf-remote-context>HeadOffice</saf-remote-context>
                </saf-imported-destinations>""";
        try (Domain central = new Domain(
                    Domain.queue("all-sales", "") + "<topic name='Alerts'><jndi-name>jms/Alerts</jndi-name></topic>",
                    "name = 'CENTRAL'\n", "DEFINE CHANNEL(SHOP.CENTRAL) CHLTYPE(RCVR)");
                Domain shop = new Domain(imports, "name = 'SHOP'\n", """
                    DEFINE QLOCAL(CENTRAL) USAGE(XMITQ)
                    DEFINE CHANNEL(SHOP.CENTRAL) CHLTYPE(SDR) XMITQ(CENTRAL) BATCHSZ(5) CONNAME('%s(%d)')
                    DEFINE QREMOTE('HeadOffice') RQMNAME(CENTRAL)
                    """.formatted(Ports.HOST, central.gateway.port()))) {
            central.gateway.kill();
            Context jndi = shop.context();
            List<String> sales = IntStream.range(0, 200).mapToObj(number -> "sale " + number).toList();
            try (Connection till = connect(jndi, Domain.FACTORY)) {
                Session session = till.createSession();
                Queue imported = (Queue) jndi.lookup("central/jms/all-sales");
                WLMessageProducer producer = (WLMessageProducer) session.createProducer(imported);
                producer.setUnitOfOrder("till");
                AtomicInteger sent = new AtomicInteger();
                Future<?> sending = Threads.inBackground(() -> {
                    for (String sale : sales) {
                        producer.send(session.createTextMessage(sale));
                        sent.incrementAndGet();
                    }
                    return null;
                });
                Await.until("some are sent", () -> sent.get() >= 20);
                shop.gateway.restart();
                Await.result(sending);
                central.gateway.restart();
                shop.gateway.restart();
                central.gateway.restart();

                try (Connection office = connect(central.context(), Domain.FACTORY)) {
                    Session reader = office.createSession();
                    MessageConsumer alerts = reader.createConsumer(reader.createTopic("Module!Alerts"));
                    session.createProducer((Topic) jndi.lookup("central.jms.Alerts"))
                            .send(session.createTextMessage("closing"));
                    // The channel keeps order, so every sale has arrived before this.
                    assertEquals("closing", Jms.receive(alerts).getBody(String.class));
                    List<Message> arrived = Jms.drain(reader, "Module!all-sales");
                    assertEquals(sales, Jms.texts(arrived));
                    assertEquals("till", ((WLMessage) arrived.get(0)).getUnitOfOrder());
                }
                assertThrows(JMSException.class, () -> session.createConsumer(imported));
            }
        }
    }

    @Test
    void aConnectionWithAConsumerReconnectsOnlyIfItsPolicyIsAll() throws Exception {
        try (Domain domain = new Domain(Domain.queue("A", "") + Domain.queue("B", "") + Domain.factory("All",
                    "<client-params><reconnect-policy>all</reconnect-policy></client-params>"), "", "");
                Connection lasting = connect(domain.context(), "jms/All");
                Connection brittle = connect(domain.context(), Domain.FACTORY)) {
            List<JMSException> losses = new CopyOnWriteArrayList<>();
            brittle.setExceptionListener(losses::add);
            WLSession lost = (WLSession) brittle.createSession();
            lost.setExceptionListener(losses::add);
            MessageConsumer doomed = lost.createConsumer(lost.createQueue("A"));
            Future<?> failing = Threads.inBackground(() -> assertThrows(JMSException.class, doomed::receive));

            List<Message> heard = new CopyOnWriteArrayList<>();
            Session session = lasting.createSession();
            lasting.createSession().createConsumer(session.createQueue("B")).setMessageListener(heard::add);
            MessageConsumer consumer = lasting.createSession().createConsumer(session.createQueue("A"));
            Future<Message> waiting = Threads.inBackground(consumer::receive);

            Session work = lasting.createSession(Session.SESSION_TRANSACTED);
            Jms.send(session, "DEV.QUEUE.1", "taken");
            MessageConsumer taker = work.createConsumer(work.createQueue("DEV.QUEUE.1"));
            Jms.receive(taker);

            domain.gateway.restart();
            Await.result(failing);
            Await.until("both listeners know", () -> losses.size() == 2);
            assertEquals(doomed, ((ConsumerClosedException) losses.get(0)).getConsumer());
            Jms.send(session, "A", "pulled");
            Jms.send(session, "B", "heard");
            assertEquals("pulled", Await.result(waiting).getBody(String.class));
            Await.until("the listener has it", () -> heard.size() == 1);
            assertThrows(TransactionRolledBackException.class, work::commit);
            assertEquals("taken", Jms.receive(taker).getBody(String.class));
            work.commit();
        }
    }

    @Test
    void aCommitWhoseAnswerIsLostIsNotCalledRolledBack() throws Exception {
        try (Domain domain = new Domain(Domain.queue("A", ""), "", "");
                Relay relay = Relay.to(domain.gateway.openWirePort());
                Connection direct = connect(domain.context(), Domain.FACTORY);
                Connection relayed = connect(new InitialContext(
                        Domain.settings("t3://" + Ports.HOST + ":" + relay.port())), Domain.FACTORY)) {
            Session work = relayed.createSession(Session.SESSION_TRANSACTED);
            Jms.send(work, "A", "paid");
            relay.stall(Relay.Direction.TO_CLIENT);
            Future<JMSException> commit = Threads.inBackground(() -> assertThrows(JMSException.class, work::commit));
            Session reader = direct.createSession();
            assertEquals("paid", Jms.receive(reader, "A").getBody(String.class));
            relay.cut();
            relay.resume();
            assertEquals(JMSException.class, Await.result(commit).getClass());
            Jms.send(work, "A", "next");
            work.commit();
            assertEquals(List.of("next"), Jms.texts(Jms.drain(reader, "A")));
        }
    }

    /** After a reconnection the client repeats each send of an open transaction, and ignores the answers. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRepeatedTransactionNeverCommitsOtherThanItsSendsWereAnswered(boolean wasRefused) throws Exception {
        try (Domain domain = new Domain(Domain.queue("A", ""), "", "ALTER QLOCAL(A) MAXDEPTH(1)");
                Relay relay = Relay.to(domain.gateway.openWirePort());
                Connection direct = connect(domain.context(), Domain.FACTORY);
                Connection relayed = connect(new InitialContext(
                        Domain.settings("t3://" + Ports.HOST + ":" + relay.port())), Domain.FACTORY)) {
            Session other = direct.createSession();
            WLMessageProducer filler = (WLMessageProducer) other.createProducer(other.createQueue("A"));
            filler.setSendTimeout(60_000);
            Session work = relayed.createSession(Session.SESSION_TRANSACTED);
            if (wasRefused) {
                filler.send(other.createTextMessage("filler"));
                assertThrows(ResourceAllocationException.class, () -> Jms.send(work, "A", "refused"));
                Jms.receive(other, "A");
                relay.refuse();
            } else {
                Jms.send(work, "A", "accepted");
                relay.refuse();
                filler.send(other.createTextMessage("filler"));
            }
            relay.resume();
            // A call that is answered shows that the client is back.
            work.createQueue("A");
            assertThrows(TransactionRolledBackException.class, work::commit);
            assertEquals(wasRefused ? List.of() : List.of("filler"), Jms.texts(Jms.drain(other, "A")));

            // An acknowledgement has no answer, and its message keeps its place until that is synced.
            Await.until("there is room", () -> Metrics.of(domain.gateway).get("mqgate_queue_depth{queue=\"A\"}") == 0);
            Jms.send(work, "A", "next");
            assertThrows(ResourceAllocationException.class, () -> Jms.send(work, "A", "refused"));
            work.commit();
            assertEquals(List.of("next"), Jms.texts(Jms.drain(other, "A")));
        }
    }

    @Test
    void theContextsLoginCountsAndT3sChecksTheGateway(@TempDir Path folder) throws Exception {
        Certificates certificates = new Certificates(folder);
        certificates.authority("ca");
        certificates.issue("ca", "gateway", "/CN=gateway", Certificates.ELLIPTIC);
        Path trust = folder.resolve("trust.p12");
        try (var file = Files.newOutputStream(trust)) {
            certificates.trustStore("ca").store(file, "public".toCharArray());
        }
        Files.writeString(folder.resolve("password"), "Hunter2-xyz");
        String toml = "[users.shop]\n" + certificates.setting("password_file", "password")
                + "[tls]\n" + certificates.setting("certificate", "gateway.crt")
                + certificates.setting("key", "gateway.key");
        try (Domain domain = new Domain(Domain.queue("Batches", WithDomain.ASSEMBLES), toml, "")) {
            assertEquals(PlainProgram.expectedOutput(), domain.runPlainProgram("t3s://" + domain.address(),
                    "-Djavax.net.ssl.trustStore=" + trust, "-Djavax.net.ssl.trustStorePassword=public",
                    "-D" + Context.SECURITY_PRINCIPAL + "=shop", "-D" + Context.SECURITY_CREDENTIALS + "=Hunter2-xyz"));
            String distrust = assertThrows(CommunicationException.class,
                    () -> new InitialContext(Domain.settings("t3s://" + domain.address()))).getMessage();
            assertTrue(distrust.contains("certification path"), distrust);

            Hashtable<String, String> settings = Domain.settings("t3://" + domain.address());
            settings.put(Context.SECURITY_PRINCIPAL, "shop");
            settings.put(Context.SECURITY_CREDENTIALS, "wrong");
            assertThrows(AuthenticationException.class, () -> new InitialContext(settings));
            settings.put(Context.SECURITY_CREDENTIALS, "Hunter2-xyz");
            ConnectionFactory factory = (ConnectionFactory) new InitialContext(settings).lookup(Domain.FACTORY);
            try (Connection other = factory.createConnection("shop", "wrong")) {
                assertThrows(JMSSecurityException.class, other::start);
            }
        }
    }

    @Test
    void aPublishedModulesNamesDelaysLimitsAndErrorDestinationsTakeEffect() throws Exception {
        Path root = Path.of(System.getProperty("mqgate.root")).toRealPath();
        Path samples = root.resolveSibling("shared/samples/weblogic");
        if (!Files.isDirectory(samples)) {
            System.err.println("left out: " + samples + " is absent");
        }
        Assumptions.assumeTrue(Files.isDirectory(samples));
        String prefix = "uk.gov.ch.chips.jms.";
        try (Domain domain = new Domain(samples.resolve("chips-module-jms.xml"), "", "");
                Connection connection = connect(domain.context(), prefix + "queue.CHQueueConnectionFactory")) {
            Context jndi = domain.context();
            Session work = connection.createSession(Session.SESSION_TRANSACTED);
            WLMessageProducer producer = (WLMessageProducer) work.createProducer(null);
            assertEquals(10_000, producer.getTimeToDeliver());
            producer.setTimeToDeliver(0);
            for (String name : List.of("EfilingQueue", "BulkImageLoaderQueue")) {
                Queue queue = (Queue) jndi.lookup(prefix + name);
                producer.send(queue, work.createTextMessage(name));
                work.commit();
                MessageConsumer consumer = work.createConsumer(queue);
                Jms.receive(consumer);
                work.rollback();
                assertNull(consumer.receiveNoWait());
            }
            // The first waits out five minutes. The second has a limit of 0.
            Queue errors = (Queue) jndi.lookup(prefix + "BulkImageLoaderErrorQueue");
            assertEquals("BulkImageLoaderQueue", Jms.receive(work.createConsumer(errors)).getBody(String.class));
            assertNull(work.createConsumer((Queue) jndi.lookup(prefix + "EfilingErrorQueue")).receiveNoWait());
            assertTrue(domain.gateway.run("status").matches("(?s).*\nEfilingQueue +1 .*"));
        }
    }
}
