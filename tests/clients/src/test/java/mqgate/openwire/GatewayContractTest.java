package mqgate.openwire;

import org.junit.jupiter.api.Tag;

/** The gateway meets the contracts that {@link ActiveMqContractTest} shows to be ActiveMQ's. */
@Tag("core")
class GatewayContractTest extends WithOpenWire
        implements MessagesContract, AcknowledgementsContract, DestinationsContract {
    @Override
    public Clients clients() {
        return clients;
    }

    @Override
    public String deadLetterQueue() {
        return DEAD_LETTERS;
    }
}
