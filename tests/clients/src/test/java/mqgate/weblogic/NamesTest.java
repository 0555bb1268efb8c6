package mqgate.weblogic;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import javax.jms.Connection;
import javax.jms.InvalidDestinationException;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.Topic;
import javax.jms.XAConnectionFactory;
import javax.naming.CommunicationException;
import javax.naming.CompositeName;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.junit.jupiter.api.Test;
import weblogic.jms.extensions.WLDestination;
import weblogic.jndi.Environment;

/** JNDI, and the names that sessions take. */
class NamesTest extends WithDomain {
    @Override
    String module() {
        return Domain.queue("new-orders",
                        "<jms-create-destination-identifier>Fresh</jms-create-destination-identifier>")
                + "<uniform-distributed-topic name='News'><jndi-name>app.jms.News</jndi-name>"
                + "</uniform-distributed-topic>"
                + Domain.factory("Xa", "<transaction-params>"
                        + "<xa-connection-factory-enabled>true</xa-connection-factory-enabled></transaction-params>");
    }

    @Test
    void aDestinationAnswersToEachOfItsNames() throws Exception {
        Queue queue = queue("new-orders");
        for (String name : List.of("jms.new-orders", "/jms/new-orders", "Server1@jms/new-orders", "new_x2Dorders")) {
            assertEquals(queue, jndi.lookup(name), name);
        }
        assertEquals(queue, ((Context) jndi.lookup("jms")).lookup(new CompositeName("new-orders")));
        for (String name : List.of("Server/Module!new-orders", "./Module!new-orders", "Module!new-orders", "Fresh",
                ((WLDestination) queue).getCreateDestinationArgument())) {
            assertEquals(queue, session.createQueue(name), name);
        }
        assertEquals(jndi.lookup("app/jms/News"), session.createTopic("Module!News"));
        assertTrue(((WLDestination) jndi.lookup("app.jms.News")).isTopic());

        session.createProducer(queue).send(session.createTextMessage("hello"));
        assertEquals(queue, Jms.receive(session.createConsumer(queue)).getJMSDestination());
    }

    @Test
    void plainQueuesAndTopicsAreSharedWithMqClients() throws Exception {
        try (Connection mq = domain.gateway.connect()) {
            Session other = mq.createSession();
            MessageConsumer subscriber = other.createConsumer(other.createTopic("dev/"));
            MessageConsumer listener = session.createConsumer((Topic) jndi.lookup("app.jms.News"));
            session.createProducer((Queue) jndi.lookup("DEV.QUEUE.1")).send(session.createTextMessage("queued"));
            session.createProducer((Topic) jndi.lookup("DEV.BASE.TOPIC")).send(session.createTextMessage("published"));
            other.createProducer(other.createTopic("News")).send(other.createTextMessage("news"));
            assertEquals("queued", text(Jms.receive(other, "DEV.QUEUE.1")));
            assertEquals("published", text(Jms.receive(subscriber)));
            assertEquals("news", text(Jms.receive(listener)));
        }
    }

    @Test
    void nothingIsCreatedByAskingForIt() throws Exception {
        assertThrows(NameNotFoundException.class, () -> jndi.lookup("jms/Missing"));
        assertThrows(InvalidDestinationException.class, () -> session.createQueue("Missing"));
        assertThrows(InvalidDestinationException.class, () -> session.createQueue("Module!News"));
        assertThrows(InvalidDestinationException.class, () -> session.createTopic("Missing"));
        Queue foreign = () -> "Missing";
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(foreign));
        assertThrows(InvalidDestinationException.class,
                () -> session.createProducer(null).send(foreign, session.createMessage()));
        assertThrows(OperationNotSupportedException.class, () -> jndi.bind("jms/Missing", foreign));
        assertFalse(domain.gateway.run("status").contains("Missing"));
    }

    @Test
    void onlyAFactoryWithXaEnabledOffersIt() throws Exception {
        assertInstanceOf(XAConnectionFactory.class, jndi.lookup("jms/Xa"));
        assertInstanceOf(XAConnectionFactory.class, jndi.lookup(Domain.XA_FACTORY));
        assertFalse(jndi.lookup(Domain.FACTORY) instanceof XAConnectionFactory);
    }

    @Test
    void theFirstHostThatAnswersIsUsed() throws Exception {
        String dead = Ports.HOST + ":" + Ports.free();
        for (String url : List.of("t3://" + dead + "," + domain.address(), "T3://" + domain.address() + "/",
                "t3://" + dead + ", t3://" + domain.address(), "t3://localhost," + domain.address())) {
            Environment environment = new Environment();
            environment.setProviderUrl(url);
            assertEquals(queue("new-orders"), environment.getInitialContext().lookup("jms/new-orders"), url);
        }
        for (String url : List.of("t3://" + dead, "t3://" + Ports.HOST + ":" + domain.gateway.httpPort(),
                "t3s://" + domain.address())) {
            NamingException failure = assertThrows(CommunicationException.class,
                    () -> new InitialContext(Domain.settings(url)));
            assertTrue(failure.getMessage().contains(url), failure.getMessage());
        }
        for (String url : List.of("iiop://" + dead, "t3://", "t3://127.0.0.1:99999", "t3://a:secret@" + dead)) {
            assertFalse(assertThrows(ConfigurationException.class, () -> new InitialContext(Domain.settings(url)))
                    .getMessage().contains("secret"));
        }
    }
}
