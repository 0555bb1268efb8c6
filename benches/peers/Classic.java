import java.io.File;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.ConstantPendingMessageLimitStrategy;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** ActiveMQ Classic with the settings of its distribution, less the web console. The argument is its address. */
public final class Classic {
    private static final long GIB = 1L << 30;

    private Classic() {
    }

    public static void main(String[] arguments) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectory("data");
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File("data/kahadb"));
        store.setJournalDiskSyncStrategy("always");
        broker.setPersistenceAdapter(store);

        ConstantPendingMessageLimitStrategy limit = new ConstantPendingMessageLimitStrategy();
        limit.setLimit(1000);
        PolicyEntry topics = new PolicyEntry();
        topics.setPendingMessageLimitStrategy(limit);
        PolicyMap policies = new PolicyMap();
        policies.put(new ActiveMQTopic(">"), topics);
        broker.setDestinationPolicy(policies);

        broker.getManagementContext().setCreateConnector(false);
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        broker.getSystemUsage().getStoreUsage().setLimit(100 * GIB);
        broker.getSystemUsage().getTempUsage().setLimit(50 * GIB);
        broker.addConnector("tcp://" + arguments[0] + "?maximumConnections=1000&wireFormat.maxFrameSize=104857600");
        broker.start();
        broker.waitUntilStopped();
    }
}
