package mqgate.bridges;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import mqgate.support.RabbitMq;
import org.junit.jupiter.api.Test;

/** With {@code -Dlong=true}, each run has 100 faults and 100,000 messages. */
class FaultRunTest {
    @Test
    void throughRabbitMqNothingIsLostOrOvertakenAndEachMessageHasOneCoa() throws Exception {
        try (RabbitMqPeer peer = new RabbitMqPeer(); Bridge bridge = new Bridge(peer)) {
            RabbitMq broker = peer.broker;
            peer.declareTarget(Map.of("x-max-length", FaultRun.ROUND * 3 / 4, "x-overflow", "reject-publish"));
            FaultRun run = new FaultRun(bridge, peer);
            run.add("full queue", 5, () -> { }, () -> bridge.awaitStatus("holding", "may be full"));
            run.add("memory alarm", 2, bridge.relay::stall, () -> {
                try {
                    broker.setMemoryAlarm(true);
                    bridge.relay.resume();
                    bridge.awaitStatus("holding", "blocks publishers");
                } finally {
                    broker.setMemoryAlarm(false);
                }
            });
            // A classic queue does not promise to survive a kill.
            boolean kills = RabbitMq.QUEUE_TYPE.equals("quorum");
            run.add(kills ? "broker kill" : "broker restart", 4, () -> broker.signal(kills), broker::restart);

            AtomicReference<Connection> consumer = new AtomicReference<>();
            run.run(() -> {
                consumer.set(broker.connect());
                Channel channel = consumer.get().createChannel();
                channel.basicConsume(peer.target, true,
                        (tag, delivery) -> peer.arrived.add(RabbitMqPeer.read(delivery)), tag -> { });
            }, () -> consumer.get().close());
        }
    }

    @Test
    void throughMosquittoNothingIsLostOrOvertakenAndEachMessageHasOneCoa() throws Exception {
        try (MosquittoPeer peer = new MosquittoPeer(); Bridge bridge = new Bridge(peer)) {
            peer.listen();
            peer.disconnect();
            FaultRun run = new FaultRun(bridge, peer);
            run.add("broker restart", 11, peer.broker::stop, peer.broker::restart);
            run.run(peer::connect, peer::disconnect);
        }
    }
}
