package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import javax.jms.MessageConsumer;
import javax.jms.TextMessage;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Jms;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The client misses the end of a branch that was resumed after it had received. */
class ResumedBranchesTest extends WithOpenWire {
    private String queue;
    private XAConnection connection;
    private XAResource resource;
    private MessageConsumer consumer;

    @BeforeEach
    void connect() throws Exception {
        queue = Clients.name();
        Jms.send(clients.session(), queue, "a", "b", "c");
        connection = clients.connectXa(Clients.AT_ONCE);
        XASession session = connection.createXASession();
        resource = session.getXAResource();
        consumer = session.createConsumer(session.createQueue(queue));
    }

    private Xid receive(String text, boolean resumes) throws Exception {
        Xid xid = Clients.xid();
        resource.start(xid, XAResource.TMNOFLAGS);
        assertEquals(text, ((TextMessage) Jms.receive(consumer)).getText());
        if (resumes) {
            resource.end(xid, XAResource.TMSUSPEND);
            resource.start(xid, XAResource.TMRESUME);
        }
        resource.end(xid, XAResource.TMSUCCESS);
        return xid;
    }

    private void assertClosedLeaving(String cause, String... texts) throws Exception {
        gateway.awaitLog(cause);
        assertEquals(List.of(texts), Jms.texts(Jms.receive(clients.session(), queue, texts.length)));
        assertEquals(List.of(), clients.drain(queue));
    }

    @Test
    void commitsGoOn() throws Exception {
        resource.commit(receive("a", true), true);
        resource.commit(receive("b", false), true);
        resource.rollback(receive("c", false));
        resource.commit(receive("c", true), true);
        connection.close();
        assertEquals(List.of(), clients.drain(queue));
    }

    @Test
    void whatWasRolledBackIsNotConsumedWithTheNextMessage() throws Exception {
        resource.rollback(receive("a", true));
        assertThrows(XAException.class, () -> resource.commit(receive("b", false), true));
        assertClosedLeaving("would acknowledge a message that was rolled back", "a", "b", "c");
    }

    @Test
    void whatWasConsumedIsNotRedeliveredWithTheNextMessage() throws Exception {
        resource.commit(receive("a", true), true);
        Xid next = receive("b", false);
        assertThrows(XAException.class, () -> resource.rollback(next));
        assertClosedLeaving("would redeliver a message that was consumed", "b", "c");
    }
}
