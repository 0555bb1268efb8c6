package mqgate.cluster;

import static java.util.stream.Collectors.joining;

import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.mq.jms.MQXAConnectionFactory;
import java.util.List;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.JMSException;
import javax.jms.XAConnectionFactory;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** The vendors' clients, each with its own kind of list of hosts. Hosts are tried in their order. */
public enum Client {
    IBM("BEA_") {
        @Override
        ConnectionFactory factory(List<Member> hosts) throws JMSException {
            MQConnectionFactory factory = hosts.get(0).gateway().connectionFactory();
            factory.setConnectionNameList(connectionNames(hosts));
            return factory;
        }

        @Override
        XAConnectionFactory xaFactory(List<Member> hosts) throws JMSException {
            MQXAConnectionFactory factory = hosts.get(0).gateway().aim(new MQXAConnectionFactory());
            factory.setConnectionNameList(connectionNames(hosts));
            return factory;
        }
    },
    ACTIVEMQ("JMS_BEA_") {
        @Override
        ConnectionFactory factory(List<Member> hosts) {
            return new ActiveMQConnectionFactory(url(hosts));
        }

        @Override
        XAConnectionFactory xaFactory(List<Member> hosts) {
            // A consumer that a test closes within a branch lives on, and would prefetch the next one's message.
            return new ActiveMQXAConnectionFactory(url(hosts) + (hosts.size() == 1 ? "&jms.prefetchPolicy.all=0" : ""));
        }

        /** By default the client waits a second after a rollback, and gives a message up after six. */
        private String url(List<Member> hosts) {
            String failover = hosts.stream().map(Client::openWireUrl)
                    .collect(joining(",", "failover:(", ")?randomize=false&maxReconnectDelay=100&"));
            return (hosts.size() == 1 ? openWireUrl(hosts.get(0)) + "?" : failover)
                    + "jms.redeliveryPolicy.maximumRedeliveries=-1&jms.redeliveryPolicy.initialRedeliveryDelay=0"
                    + "&jms.redeliveryPolicy.redeliveryDelay=0";
        }
    };

    private final String prefix;

    Client(String prefix) {
        this.prefix = prefix;
    }

    abstract ConnectionFactory factory(List<Member> hosts) throws JMSException;

    abstract XAConnectionFactory xaFactory(List<Member> hosts) throws JMSException;

    /** A started connection. */
    public Connection connect(List<Member> hosts) throws JMSException {
        Connection connection = factory(hosts).createConnection();
        connection.start();
        return connection;
    }

    /** This client's name for one of WebLogic's properties, such as UnitOfOrder. */
    public String property(String name) {
        return prefix + name;
    }

    Client other() {
        return this == IBM ? ACTIVEMQ : IBM;
    }

    static String connectionNames(List<Member> hosts) {
        return hosts.stream().map(host -> Ports.HOST + "(" + host.gateway().port() + ")").collect(joining(","));
    }

    private static String openWireUrl(Member host) {
        return "tcp://" + Ports.HOST + ":" + host.gateway().openWirePort();
    }
}
