import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.msg.client.wmq.WMQConstants;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * IBM's and ActiveMQ's clients, for the console to show. They send for at most five minutes.
 * Arguments: the MQ port, the OpenWire port, the users' password, and a name that holds markup.
 */
public final class Applications {
    private static final int ROUNDS = 3000;
    private static final int PAUSE_MILLIS = 100;

    public static void main(String[] arguments) throws Exception {
        try {
            mq(arguments, "monitor", "viewer");
            System.out.println("a viewer was admitted as an application");
            System.exit(1);
        } catch (JMSSecurityException expected) {
            System.out.println("a viewer is refused");
        }

        Session orders = mq(arguments, "app", "order-service");
        orders.createProducer(orders.createQueue("queue:///LEDGER?targetClient=1&CCSID=500"))
                .send(orders.createTextMessage("CREDIT [4711] 000012500 EUR!"));
        MapMessage map = orders.createMapMessage();
        map.setInt("quantity", 12);
        orders.createProducer(orders.createQueue("LEDGER")).send(map);
        Message rich = orders.createTextMessage("{\"order\": 4711, \"items\": [{\"sku\": \"A-17\", \"quantity\": 12}]}");
        rich.setStringProperty("region", "Zürich");
        orders.createProducer(orders.createQueue("LEDGER")).send(rich);

        Session billing = openWire(arguments, "billing");
        billing.createConsumer(billing.createQueue("INVOICES")).setMessageListener(message -> { });
        Session audit = openWire(arguments, "audit");
        audit.createConsumer(audit.createQueue("TILL.RECEIPTS")).setMessageListener(message -> { });

        Session marked = openWire(arguments, arguments[3]);
        marked.createConsumer(marked.createQueue("BATCHES"));

        MessageProducer out = orders.createProducer(orders.createQueue("ORDERS.OUT"));
        MessageProducer invoices = orders.createProducer(orders.createQueue("INVOICES"));
        Session payments = mq(arguments, "app", "payments");
        MessageProducer toRabbit = payments.createProducer(payments.createQueue("PAYMENTS.OUT"));
        MessageProducer toParis = payments.createProducer(payments.createQueue("SETTLEMENTS"));
        System.out.println("sending");
        for (int round = 0; round < ROUNDS; round++) {
            out.send(orders.createTextMessage("order " + round));
            if (round % 2 == 0) {
                invoices.send(orders.createTextMessage("invoice " + round));
            }
            if (round % 3 == 0) {
                toRabbit.send(payments.createTextMessage("payment " + round));
                toParis.send(payments.createTextMessage("settlement " + round));
            }
            Thread.sleep(PAUSE_MILLIS);
        }
        System.exit(0);
    }

    private static Session mq(String[] arguments, String user, String name) throws JMSException {
        MQConnectionFactory factory = new MQConnectionFactory();
        factory.setTransportType(WMQConstants.WMQ_CM_CLIENT);
        factory.setConnectionNameList("127.0.0.1(" + arguments[0] + ")");
        factory.setChannel("DEV.APP.SVRCONN");
        factory.setAppName(name);
        Connection connection = factory.createConnection(user, arguments[2]);
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        // This one must not be counted.
        connection.createSession(false, Session.AUTO_ACKNOWLEDGE).close();
        return session;
    }

    private static Session openWire(String[] arguments, String name) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + arguments[1])
                .createConnection("app", arguments[2]);
        connection.setClientID(name);
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }
}
