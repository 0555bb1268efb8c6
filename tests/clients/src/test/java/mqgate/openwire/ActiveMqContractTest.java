package mqgate.openwire;

import mqgate.support.Ports;
import org.apache.activemq.broker.BrokerService;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;

/** Runs the contracts against ActiveMQ's own broker, over TCP, so that they expect nothing that it does not do. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class ActiveMqContractTest implements MessagesContract, AcknowledgementsContract, DestinationsContract {
    private final BrokerService broker = new BrokerService();
    private Clients clients;

    @BeforeAll
    void start() throws Exception {
        int port = Ports.free();
        broker.setPersistent(false);
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        broker.addConnector("tcp://" + Ports.HOST + ":" + port);
        broker.start();
        clients = Clients.of(port);
    }

    @AfterEach
    void closeClients() {
        clients.closeAll();
    }

    @AfterAll
    void stop() throws Exception {
        broker.stop();
    }

    @Override
    public Clients clients() {
        return clients;
    }

    @Override
    public String deadLetterQueue() {
        return "ActiveMQ.DLQ";
    }
}
