package mqgate.weblogic;

import java.util.ArrayList;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.ObjectMessage;
import javax.jms.Queue;
import javax.jms.QueueConnection;
import javax.jms.QueueConnectionFactory;
import javax.jms.QueueSender;
import javax.jms.QueueSession;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.naming.Context;
import javax.naming.InitialContext;

/** An application that knows only JMS and JNDI. It sends 100 messages as a unit of work, and prints what it gets. */
public final class PlainProgram {
    private static final int PARTS = 100;

    private PlainProgram() {
    }

    public static void main(String[] arguments) throws Exception {
        Context jndi = new InitialContext(System.getProperties());
        QueueConnectionFactory factory = (QueueConnectionFactory) jndi.lookup("weblogic.jms.ConnectionFactory");
        Queue queue = (Queue) jndi.lookup("jms/Batches");
        QueueConnection connection = factory.createQueueConnection();
        QueueSession session = connection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
        QueueSender sender = session.createSender(queue);
        for (int number = 1; number <= PARTS; number++) {
            sender.send(part(session.createTextMessage("part" + number), "batch", number, number == PARTS));
        }
        connection.start();
        ObjectMessage unit = (ObjectMessage) session.createReceiver(queue).receive();
        for (Object part : (ArrayList<?>) unit.getObject()) {
            TextMessage text = (TextMessage) part;
            System.out.println(text.getText() + " " + (text.getJMSDeliveryMode() == DeliveryMode.PERSISTENT));
        }
        connection.close();
    }

    static Message part(Message message, String unit, int number, boolean isEnd) throws JMSException {
        message.setStringProperty("JMS_BEA_UnitOfWork", unit);
        message.setIntProperty("JMS_BEA_UnitOfWorkSequenceNumber", number);
        message.setBooleanProperty("JMS_BEA_IsUnitOfWorkEnd", isEnd);
        return message;
    }

    static String expectedOutput() {
        return IntStream.rangeClosed(1, PARTS).mapToObj(n -> "part" + n + " true\n").collect(Collectors.joining());
    }
}
