package mqgate.bench;

import java.util.HashMap;
import mqgate.support.Gateway;

/** The traffic whose profile guides scripts/build-guided: each load through both clients, and the soak's mix. */
final class Training {
    private Training() {
    }

    static void run(Options options) throws Exception {
        double seconds = options.seconds(8);
        try (Gateway gateway = Gateway.start("", Load.MQSC + Clients.NO_SHARING)) {
            for (Scenario scenario : options.scenarios()) {
                Main.progress("Training: %s", scenario.title);
                scenario.runOpenWire(gateway.openWirePort(), gateway.process(), seconds);
                if (!scenario.usesNagle()) {
                    scenario.load.run(Clients.Kind.ibm(gateway), gateway.process(), seconds);
                }
            }
            writeProfile(gateway);
        }
        Peer peer = new Peer.Mqtt();
        try (Gateway gateway = Gateway.start(Mix.TOML + peer.toml(true), Load.MQSC)) {
            try (Mix mix = new Mix(gateway, peer)) {
                Window.repeat(3 * seconds, mix.open(new HashMap<>()));
            }
            writeProfile(gateway);
        }
        peer.stop();
    }

    /** Only an orderly exit writes it. */
    private static void writeProfile(Gateway gateway) {
        if (gateway.terminate() != 0) {
            throw new AssertionError("the gateway did not stop in order:\n" + gateway.log());
        }
    }
}
