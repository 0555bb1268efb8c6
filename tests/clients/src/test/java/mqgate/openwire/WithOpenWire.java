package mqgate.openwire;

import mqgate.support.Gateway;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;

/** One gateway for a class of tests, and ActiveMQ's client for it. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class WithOpenWire {
    static final String DEAD_LETTERS = "DEV.DEAD.LETTER.QUEUE";

    Gateway gateway;
    Clients clients;

    Gateway startGateway() throws Exception {
        return Gateway.start();
    }

    @BeforeAll
    void start() throws Exception {
        gateway = startGateway();
        clients = Clients.of(gateway.openWirePort());
    }

    @AfterEach
    void closeClients() {
        clients.closeAll();
    }

    @AfterAll
    void stop() {
        gateway.close();
    }
}
