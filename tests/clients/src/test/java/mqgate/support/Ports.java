package mqgate.support;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Random;

/** Loopback ports for servers that stop and start again. */
public final class Ports {
    public static final String HOST = "127.0.0.1";
    private static final int COUNT = 5000;
    /**
     * Each JVM of a run has its own ports, below Linux's ephemeral range, so that neither another test nor an outgoing
     * connection takes one while its server is down.
     */
    private static final int FIRST = 10_000 + COUNT * (Integer.getInteger("mqgate.fork", 0) % 4);
    private static int next = new Random().nextInt(COUNT);

    private Ports() {
    }

    public static synchronized int free() throws IOException {
        IOException refusal = null;
        for (int attempt = 0; attempt < 100; attempt++) {
            try (ServerSocket probe = listen(FIRST + next++ % COUNT)) {
                return probe.getLocalPort();
            } catch (IOException taken) {
                refusal = taken;
            }
        }
        throw refusal;
    }

    public static ServerSocket listen(int port) throws IOException {
        ServerSocket server = new ServerSocket();
        server.bind(new InetSocketAddress(HOST, port));
        return server;
    }

    static boolean accepts(int port) {
        try (Socket socket = new Socket(HOST, port)) {
            return socket.isConnected();
        } catch (IOException refused) {
            return false;
        }
    }
}
