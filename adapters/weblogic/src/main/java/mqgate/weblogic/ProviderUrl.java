package mqgate.weblogic;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.naming.ConfigurationException;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.openwire.OpenWireFormatFactory;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.TransportFactory;
import org.apache.activemq.transport.failover.FailoverTransportFactory;
import org.apache.activemq.transport.tcp.SslTransport;
import org.apache.activemq.transport.tcp.SslTransportFactory;
import org.apache.activemq.transport.tcp.TcpTransportFactory;
import org.apache.activemq.wireformat.WireFormat;

/** The gateways that a {@code t3://} or {@code t3s://} URL names, and the way to reach the first that answers. */
final class ProviderUrl {
    private static final Pattern SCHEME = Pattern.compile("(?i)(t3s?)://");
    private static final Pattern ADDRESS = Pattern.compile("([\\w.-]+|\\[[\\p{XDigit}:.]+])(?::(\\d{1,5}))?/?");
    private static final int PORT_DEFAULT = 7001;
    private static final int PORT_MAX = 65_535;
    /** Held here, since a logger that nobody holds forgets its level. */
    private static final Logger CLIENT_LOG = Logger.getLogger(ActiveMQConnection.class.getPackageName());

    static {
        if (CLIENT_LOG.getLevel() == null) {
            CLIENT_LOG.setLevel(Level.WARNING);
        }
        // The client would look for these in resources, which name its classes as they were before relocation.
        TransportFactory.registerTransportFactory("tcp", new TcpTransportFactory() {
            @Override
            protected WireFormat createWireFormat(Map<String, String> options) {
                return wireFormat();
            }
        });
        TransportFactory.registerTransportFactory("ssl", new SslTransportFactory() {
            @Override
            protected WireFormat createWireFormat(Map<String, String> options) {
                return wireFormat();
            }

            @Override
            protected Transport createTransport(URI address, WireFormat format) throws IOException {
                return new EagerSslTransport(format, (SSLSocketFactory) createSocketFactory(), address);
            }
        });
    }

    /** Shakes hands before anything else uses the socket, so that a failure comes with its cause. */
    private static final class EagerSslTransport extends SslTransport {
        EagerSslTransport(WireFormat format, SSLSocketFactory sockets, URI address) throws IOException {
            super(format, sockets, address, null, false);
        }

        @Override
        protected void connect() throws Exception {
            super.connect();
            socket.setSoTimeout(getConnectionTimeout());
            ((SSLSocket) socket).startHandshake();
            socket.setSoTimeout(getSoTimeout());
        }
    }

    private final String text;
    private final List<String> addresses = new ArrayList<>();

    ProviderUrl(String url) throws ConfigurationException {
        text = url.trim();
        Matcher scheme = SCHEME.matcher(text);
        if (!scheme.lookingAt()) {
            throw malformed();
        }
        String transport = scheme.group(1).equalsIgnoreCase("t3s") ? "ssl" : "tcp";
        String[] hosts = text.replace(scheme.group(), "").split(",", -1);
        // In t3://a,b:7003 the port is for both hosts.
        int port = PORT_DEFAULT;
        for (int index = hosts.length - 1; index >= 0; index--) {
            Matcher address = ADDRESS.matcher(hosts[index].trim());
            if (!address.matches()) {
                throw malformed();
            }
            port = address.group(2) == null ? port : Integer.parseInt(address.group(2));
            if (port < 1 || port > PORT_MAX) {
                throw malformed();
            }
            addresses.add(0, transport + "://" + address.group(1) + ":" + port);
        }
    }

    private ConfigurationException malformed() {
        return new ConfigurationException("The provider URL \"" + text.replaceAll("[^/]*@", "***@")
                + "\" is not like t3://host:port, t3s://host:port or t3://host1:port,host2:port");
    }

    private static WireFormat wireFormat() {
        OpenWireFormatFactory factory = new OpenWireFormatFactory();
        // A unit of work comes in one frame, which can be longer than any that the gateway accepts.
        factory.setMaxFrameSizeEnabled(false);
        return factory.createWireFormat();
    }

    /** It tries each address once. Reconnection is turned on after the login. */
    Transport createTransport() throws IOException {
        return new FailoverTransportFactory().doConnect(URI.create("failover:(" + String.join(",", addresses)
                + ")?randomize=false&maxReconnectAttempts=0&useExponentialBackOff=false&updateURIsSupported=false"));
    }

    @Override
    public String toString() {
        return text;
    }
}
