package mqgate.weblogic;

import java.io.IOException;
import java.math.BigInteger;
import java.security.SecureRandom;
import java.util.Arrays;
import javax.jms.JMSException;
import javax.jms.QueueSession;
import javax.jms.Session;
import javax.jms.TopicSession;
import javax.jms.XAQueueConnection;
import javax.jms.XAQueueSession;
import javax.jms.XATopicConnection;
import javax.jms.XATopicSession;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.RedeliveryPolicy;
import org.apache.activemq.broker.region.policy.RedeliveryPolicyMap;
import org.apache.activemq.command.ControlCommand;
import org.apache.activemq.command.DataResponse;
import org.apache.activemq.command.KeepAliveInfo;
import org.apache.activemq.command.Response;
import org.apache.activemq.management.JMSStatsImpl;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.failover.FailoverTransport;
import org.apache.activemq.util.IdGenerator;
import org.apache.activemq.util.JMSExceptionSupport;
import org.apache.activemq.util.ServiceSupport;
import weblogic.jms.extensions.WLConnection;

/** ActiveMQ's connection, set up so that the gateway decides on order and redelivery. */
public final class AdapterConnection extends ActiveMQConnection
        implements WLConnection, XAQueueConnection, XATopicConnection {
    /** The gateway knows the adapter by this. No host name, which other clients put here, has a tilde. */
    private static final String ID_PREFIX = "ID:wl~";
    private static final int ID_BITS = 96;
    private static final SecureRandom RANDOM = new SecureRandom();
    private static final long RECONNECT_PAUSE_MILLIS = 250;
    private static final int ANSWER_TIMEOUT_MILLIS = 60_000;

    final Binding settings;
    private final FailoverTransport failover;
    private final Object settingsLock = new Object();
    private String reconnectPolicy;
    private long reconnectBlockingMillis;
    private long reconnectPeriodMillis;
    private boolean isLoggedIn;
    private boolean hasConsumed;

    private AdapterConnection(Transport transport, Login login, Binding settings) throws Exception {
        super(transport, randomIds("ID:"), randomIds(ID_PREFIX), new JMSStatsImpl());
        this.settings = settings;
        failover = transport.narrow(FailoverTransport.class);
        failover.setInitialReconnectDelay(RECONNECT_PAUSE_MILLIS);
        reconnectPolicy = settings.text("reconnect-policy", RECONNECT_POLICY_PRODUCER);
        reconnectBlockingMillis = settings.number("reconnect-blocking-millis", 60_000);
        reconnectPeriodMillis = settings.number("total-reconnect-period-millis", -1);
        setUserName(login.user);
        setPassword(login.password);
        setConnectResponseTimeout(ANSWER_TIMEOUT_MILLIS);
        String clientId = settings.text("client-id", null);
        if (clientId != null) {
            setDefaultClientID(clientId);
        }

        // With these the client hands a message back at its first rollback, and accepts it when it comes again.
        RedeliveryPolicy handBack = new RedeliveryPolicy();
        handBack.setMaximumRedeliveries(0);
        handBack.setPreDispatchCheck(false);
        setRedeliveryPolicyMap(new RedeliveryPolicyMap());
        setRedeliveryPolicy(handBack);
        setTransactedIndividualAck(true);
        setCheckForDuplicates(false);

        setMessagePrioritySupported(false);
        setNestedMapAndListEnabled(false);
        setTransformer(new Messages.Reception());
        // WebLogic's applications expect any class. The JVM's own jdk.serialFilter still applies.
        setTrustAllPackages(true);
    }

    private static IdGenerator randomIds(String prefix) {
        return new IdGenerator(prefix) {
            @Override
            public synchronized String generateId() {
                return prefix + new BigInteger(ID_BITS, RANDOM).toString(Character.MAX_RADIX);
            }
        };
    }

    static AdapterConnection open(Login login, Binding settings) throws JMSException {
        Transport transport = null;
        try {
            transport = login.url.createTransport();
            AdapterConnection connection = new AdapterConnection(transport, login, settings);
            transport.start();
            // Waits for the socket. The login has to wait for a client id that the application may set.
            transport.oneway(new KeepAliveInfo());
            return connection;
        } catch (Exception cause) {
            if (transport != null) {
                ServiceSupport.dispose(transport);
            }
            throw JMSExceptionSupport.create("No gateway answers at " + login.url + ": " + cause, cause);
        }
    }

    /** The question is {@code lookup} for a JNDI name, and {@code queue} or {@code topic} for a session's. */
    Binding ask(String question, String name) throws JMSException {
        checkClosedOrFailed();
        ensureConnectionInfoSent();
        ControlCommand command = new ControlCommand();
        command.setCommand(question + " " + name);
        Response answer = syncSendPacket(command, ANSWER_TIMEOUT_MILLIS);
        if (!(answer instanceof DataResponse)) {
            throw new JMSException("The server is not mqgate");
        }
        return new Binding(((ControlCommand) ((DataResponse) answer).getData()).getCommand());
    }

    @Override
    protected void ensureConnectionInfoSent() throws JMSException {
        super.ensureConnectionInfoSent();
        reconfigure(() -> isLoggedIn = true);
    }

    void noteConsumer() {
        reconfigure(() -> hasConsumed = true);
    }

    /** Applies a change to what decides on reconnection. */
    private void reconfigure(Runnable change) {
        synchronized (settingsLock) {
            change.run();
            boolean reconnects = isLoggedIn && (reconnectPolicy.equals(RECONNECT_POLICY_ALL)
                    || reconnectPolicy.equals(RECONNECT_POLICY_PRODUCER) && !hasConsumed);
            long attempts = reconnectPeriodMillis < 0 ? -1 : reconnectPeriodMillis / RECONNECT_PAUSE_MILLIS;
            failover.setMaxReconnectAttempts(reconnects ? (int) Math.min(attempts, Integer.MAX_VALUE) : 0);
            failover.setTimeout(reconnectBlockingMillis == 0 ? 1 : reconnectBlockingMillis);
        }
    }

    @Override
    public void onException(IOException cause) {
        for (ActiveMQSession session : getSessions()) {
            ((AdapterSession) session).reportLostConsumers(cause);
        }
        super.onException(cause);
    }

    void runInBackground(Runnable task) {
        getExecutor().execute(task);
    }

    @Override
    public AdapterSession createSession(boolean transacted, int acknowledgeMode) throws JMSException {
        checkClosedOrFailed();
        ensureConnectionInfoSent();
        return new AdapterSession(this, getNextSessionId(), transacted, acknowledgeMode);
    }

    @Override
    public QueueSession createQueueSession(boolean transacted, int acknowledgeMode) throws JMSException {
        return createSession(transacted, acknowledgeMode);
    }

    @Override
    public TopicSession createTopicSession(boolean transacted, int acknowledgeMode) throws JMSException {
        return createSession(transacted, acknowledgeMode);
    }

    /** Outside a global transaction it acknowledges automatically. */
    @Override
    public AdapterSession createXASession() throws JMSException {
        return createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public XAQueueSession createXAQueueSession() throws JMSException {
        return createXASession();
    }

    @Override
    public XATopicSession createXATopicSession() throws JMSException {
        return createXASession();
    }

    @Override
    public String getReconnectPolicy() {
        return reconnectPolicy;
    }

    @Override
    public void setReconnectPolicy(String policy) {
        if (!Arrays.asList(RECONNECT_POLICY_NONE, RECONNECT_POLICY_PRODUCER, RECONNECT_POLICY_ALL).contains(policy)) {
            throw new IllegalArgumentException("The reconnect policy is none, producer or all, not " + policy);
        }
        reconfigure(() -> reconnectPolicy = policy);
    }

    @Override
    public long getReconnectBlockingMillis() {
        return reconnectBlockingMillis;
    }

    @Override
    public void setReconnectBlockingMillis(long millis) {
        reconfigure(() -> reconnectBlockingMillis = Math.max(millis, -1));
    }

    @Override
    public long getTotalReconnectPeriodMillis() {
        return reconnectPeriodMillis;
    }

    @Override
    public void setTotalReconnectPeriodMillis(long millis) {
        reconfigure(() -> reconnectPeriodMillis = millis);
    }

    @Override
    public void setClientID(String id, String policy) throws JMSException {
        if (!CLIENT_ID_POLICY_RESTRICTED.equals(policy)) {
            throw new JMSException("mqgate supports only the client id policy Restricted, not " + policy);
        }
        setClientID(id);
    }

    @Override
    public void setSubscriptionSharingPolicy(String policy) throws JMSException {
        if (!SUBSCRIPTION_EXCLUSIVE.equals(policy)) {
            throw new JMSException("mqgate supports only the subscription sharing policy Exclusive, not " + policy);
        }
    }
}
