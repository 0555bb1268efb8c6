package mqgate.support;

import com.ibm.mq.MQException;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.Hashtable;
import javax.jms.Connection;
import javax.jms.JMSException;

/** A loopback port that leads to a gateway in dev mode, and IBM's clients for it with their default settings. */
public interface Endpoint {
    String MANAGER = "QM1";
    String CHANNEL = "DEV.APP.SVRCONN";

    int port();

    default MQConnectionFactory connectionFactory() throws JMSException {
        return aim(new MQConnectionFactory());
    }

    /** Points the factory at this port. */
    default <F extends MQConnectionFactory> F aim(F factory) throws JMSException {
        factory.setTransportType(WMQConstants.WMQ_CM_CLIENT);
        factory.setHostName(Ports.HOST);
        factory.setPort(port());
        factory.setChannel(CHANNEL);
        factory.setQueueManager(MANAGER);
        return factory;
    }

    /** A started JMS connection. */
    default Connection connect() throws JMSException {
        return connect(CHANNEL);
    }

    default Connection connect(String channel) throws JMSException {
        MQConnectionFactory factory = connectionFactory();
        factory.setChannel(channel);
        Connection connection = factory.createConnection();
        connection.start();
        return connection;
    }

    /** A connection of the base Java classes. */
    default MQQueueManager queueManager() throws MQException {
        return queueManager(CHANNEL);
    }

    default MQQueueManager queueManager(String channel) throws MQException {
        Hashtable<String, Object> properties = new Hashtable<>();
        properties.put(CMQC.TRANSPORT_PROPERTY, CMQC.TRANSPORT_MQSERIES_CLIENT);
        properties.put(CMQC.HOST_NAME_PROPERTY, Ports.HOST);
        properties.put(CMQC.PORT_PROPERTY, port());
        properties.put(CMQC.CHANNEL_PROPERTY, channel);
        return new MQQueueManager(MANAGER, properties);
    }
}
