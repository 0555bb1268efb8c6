package mqgate.support;

import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.util.ArrayList;
import java.util.List;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;

/** Collects the reports that come to one reply queue, as the ids of the messages that they are about. */
public final class Reports {
    private final Session session;
    private final String queue;
    private final List<String> arrivals = new ArrayList<>();
    private final List<String> deliveries = new ArrayList<>();

    public Reports(Session session, String queue) {
        this.session = session;
        this.queue = queue;
    }

    /** Makes the message ask for a COA and a COD on this queue. */
    public <M extends Message> M request(M message) throws JMSException {
        message.setJMSReplyTo(session.createQueue(queue));
        message.setIntProperty(JmsConstants.JMS_IBM_REPORT_COA, CMQC.MQRO_COA);
        message.setIntProperty(JmsConstants.JMS_IBM_REPORT_COD, CMQC.MQRO_COD);
        return message;
    }

    /** Every COA up to now, in order. */
    public List<String> coas() throws JMSException {
        collect();
        return List.copyOf(arrivals);
    }

    /** Every COD up to now, in order. */
    public List<String> cods() throws JMSException {
        collect();
        return List.copyOf(deliveries);
    }

    /** Waits until at least that many of each have come. */
    public void await(int coas, int cods) {
        Await.until(coas + " COAs and " + cods + " CODs have come", () -> {
            collect();
            return arrivals.size() >= coas && deliveries.size() >= cods;
        });
    }

    private void collect() throws JMSException {
        for (Message report : Jms.drain(session, queue)) {
            switch (report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK)) {
                case CMQC.MQFB_COA -> arrivals.add(report.getJMSCorrelationID());
                case CMQC.MQFB_COD -> deliveries.add(report.getJMSCorrelationID());
                default -> throw new AssertionError("neither a COA nor a COD: " + report);
            }
        }
        if (session.getTransacted()) {
            session.commit();
        }
    }
}
