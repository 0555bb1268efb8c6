package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import mqgate.support.Await;
import mqgate.support.Certificates;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.RabbitMq;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** TLS, logins and lists of hosts, and what {@code mqgate check --connect} says of them. */
class PeerAccessTest {
    private static final String QUEUES = "queues = { OUT = {}, IN = {}, A = {}, B = {} }\n";

    @TempDir
    Path directory;

    private record Checked(int status, String output) {
        void assertLine(String... fragments) {
            assertTrue(output.lines().anyMatch(line -> Stream.of(fragments).allMatch(line::contains)),
                    List.of(fragments) + " in\n" + output);
        }
    }

    private Checked check(String toml) throws IOException {
        Files.writeString(directory.resolve("check.toml"), QUEUES + toml);
        Child child = Child.start("check", directory, Map.of(),
                List.of(Gateway.binary().toString(), "check", "--connect", "--config", "check.toml"));
        return new Checked(child.awaitExit(), child.log());
    }

    private static String tls(Certificates files, String authority, String holder) {
        return files.setting("tls.ca", authority + ".crt") + (holder == null ? ""
                : files.setting("tls.certificate", holder + ".crt") + files.setting("tls.key", holder + ".key"));
    }

    private String passwordFile(String password) throws IOException {
        return "password_file = '" + Files.writeString(directory.resolve("secret"), password + "\r\n") + "'\n";
    }

    private static String routes(Peer peer) {
        return """
                [[routes]]
                from.queue = "OUT"
                to = { peer = "p", %s }
                [[routes]]
                from = { peer = "p", %s }
                to.queue = "IN"
                """.formatted(peer.to(), peer.from());
    }

    /** The message is longer than a TLS record, and than a socket's buffers. */
    private static void assertMessagesCross(Peer peer, String settings) throws Exception {
        String large = "x".repeat(2_000_000);
        peer.listen();
        try (Gateway gateway = Gateway.start(QUEUES + settings + routes(peer), "")) {
            gateway.awaitLog("a route is running", "Inbound");
            Path body = Files.writeString(gateway.directory().resolve("body"), large);
            gateway.run("put", "OUT", "--file", body.toString());
            assertEquals(large, peer.take().text());
            peer.publish(peer.source, Letter.of("inward", Map.of()));
            assertTrue(gateway.run("get", "IN", "--wait", "60s").contains("inward"));
        }
    }

    @Test
    void rabbitMqIsReachedByItsSecondHostWithACertificateAsTheLogin() throws Exception {
        try (RabbitMqPeer peer = new RabbitMqPeer()) {
            int down = Ports.free();
            String settings = "[peers.p]\nurl = ['amqps://127.0.0.1:%d', 'amqps://127.0.0.1:%d']\n"
                    .formatted(down, peer.broker.tlsPort()) + tls(peer.broker.certificates(), "ca", "gateway");
            assertMessagesCross(peer, settings);

            Checked checked = check(settings + routes(peer));
            checked.assertLine("failed", "log in at 127.0.0.1:" + down, "refused");
            checked.assertLine("ok", "log in at 127.0.0.1:" + peer.broker.tlsPort());
            checked.assertLine("1 of the trials");
        }
    }

    @Test
    void aLoginThatFailsNamesItsCause() throws Exception {
        RabbitMq broker = RabbitMq.shared();
        Certificates files = broker.certificates();
        files.authority("stranger");
        String secure = "url = 'amqps://guest:guest@127.0.0.1:" + broker.tlsPort() + "'\n";
        Checked checked = check("[peers.untrusted]\n" + secure + tls(files, "stranger", "gateway")
                + "[peers.nameless]\n" + secure + tls(files, "ca", null)
                + "[peers.misnamed]\n" + secure.replace("127.0.0.1", "localhost") + tls(files, "ca", "gateway")
                + "[peers.plain]\n" + secure.replace("amqps", "amqp")
                + "[peers.wrong]\nurl = 'amqp://guest@127.0.0.1:" + broker.port() + "'\n" + passwordFile("hunter2")
                + "[peers.store]\n" + secure + tls(files, "ca", null) + files.setting("tls.pkcs12", "gateway.p12")
                + "tls.password_file = '" + Files.writeString(directory.resolve("store"), Certificates.STORE_PASSWORD)
                + "'\n");
        checked.assertLine("failed", "untrusted:", "UnknownIssuer");
        checked.assertLine("failed", "nameless:");
        checked.assertLine("failed", "misnamed:", "not valid for name");
        checked.assertLine("failed", "plain:");
        checked.assertLine("failed", "wrong:", "ACCESS_REFUSED");
        checked.assertLine("ok", "store:");
        assertEquals(1, checked.status());
        assertFalse(checked.output().contains("hunter2"));
    }

    @Test
    void checkFindsMissingQueuesAndRightsAndTouchesNothing() throws Exception {
        try (RabbitMqPeer peer = new RabbitMqPeer()) {
            String own = "own-" + peer.source;
            peer.declareTarget(Map.of());
            peer.publish(peer.source, Letter.of("waiting", Map.of()));
            Await.until("it is queued", () -> peer.channel.messageCount(peer.source) == 1);
            String declared = """
                    [[routes]]
                    from = { peer = "p", queue = "%1$s" }
                    to.queue = "A"
                    declare = true
                    [[routes]]
                    from.queue = "B"
                    to = { peer = "p", exchange = "%1$s" }
                    declare = true
                    """.formatted(own);
            Checked allowed = check("peers.p.url = '" + peer.broker.url() + "'\n" + routes(peer) + declared);
            assertEquals(0, allowed.status(), allowed.output());
            allowed.assertLine("untested", "bindings");

            Checked limited = check("[peers.p]\nurl = 'amqp://%s@127.0.0.1:%d'\n".formatted(RabbitMq.LIMITED_USER,
                    peer.port()) + passwordFile(RabbitMq.LIMITED_PASSWORD) + routes(peer) + declared);
            limited.assertLine("ok", "log in");
            limited.assertLine("failed", "publish to the default exchange", "ACCESS_REFUSED");
            limited.assertLine("failed", "read queue \"" + peer.source, "ACCESS_REFUSED");
            limited.assertLine("failed", "find or declare queue", "receipts", "ACCESS_REFUSED");
            for (String subject : List.of("declare queue", "read queue", "declare exchange", "publish to exchange")) {
                limited.assertLine("ok ", subject + " \"" + own);
            }
            check("peers.p.url = '" + peer.broker.url() + "'\n" + declared.replace("declare = true", ""))
                    .assertLine("failed", "find queue", "NOT_FOUND");

            assertEquals(0, peer.channel.messageCount(peer.target));
            assertFalse(peer.channel.basicGet(peer.source, true).getEnvelope().isRedeliver());
            var connection = peer.channel.getConnection();
            assertThrows(IOException.class, () -> connection.createChannel().queueDeclarePassive(own));
            assertThrows(IOException.class, () -> connection.createChannel().exchangeDeclarePassive(own));
        }
    }

    @Test
    void mosquittoIsReachedWithACertificateAndAPasswordFromAFile() throws Exception {
        Certificates files = Certificates.forBroker(directory);
        Child.run(directory, List.of("mosquitto_passwd", "-b", "-c", "users", "app", "open sesame"));
        int port = Ports.free();
        try (MosquittoPeer peer = new MosquittoPeer("""
                password_file %1$s/users
                listener %2$d 127.0.0.1
                cafile %1$s/ca.crt
                certfile %1$s/broker.crt
                keyfile %1$s/broker.key
                require_certificate true
                """.formatted(directory, port))) {
            String url = "[peers.p]\nurl = 'mqtts://app@127.0.0.1:" + port + "'\n";
            String settings = url + tls(files, "ca", "gateway");
            assertMessagesCross(peer, settings + passwordFile("open sesame"));

            for (String version : List.of("version = '5'\n", "version = '3.1.1'\n")) {
                String routes = routes(peer).replace("from.queue",
                        (version.contains("3") ? "envelope = 'json'\ncoa = 'puback'\n" : "") + "from.queue");
                Checked checked = check(settings + version + passwordFile("open sesame") + routes);
                assertEquals(0, checked.status(), checked.output());
                checked.assertLine("ok", "subscribe to \"" + peer.source);
                checked.assertLine("untested", "publish to");
                check(settings + version + passwordFile("wrong")).assertLine("failed", "refuses the login");
            }
            check(url + passwordFile("open sesame") + tls(files, "ca", null)).assertLine("failed", "log in");
        }
    }

    @Test
    void theFullestLogHasNoPasswordOfAPeer() throws Exception {
        try (RabbitMqPeer peer = new RabbitMqPeer(); Gateway gateway = Gateway.start()) {
            String url = "amqp://%s@127.0.0.1:%d".formatted(RabbitMq.LIMITED_USER, peer.port());
            gateway.configure(QUEUES + "[peers.p]\nurl = '" + url + "'\n" + passwordFile(RabbitMq.LIMITED_PASSWORD)
                    + routes(peer), "");
            gateway.environment().put("MQGATE_LOG", "trace");
            gateway.restart();
            gateway.awaitLog("a route is", "ACCESS_REFUSED");
            String bytes = Arrays.toString(RabbitMq.LIMITED_PASSWORD.getBytes(UTF_8)).replaceAll("[\\[\\]]", "");
            assertEquals(List.of(), gateway.logLines(RabbitMq.LIMITED_PASSWORD));
            assertEquals(List.of(), gateway.logLines(bytes));
        }
    }
}
