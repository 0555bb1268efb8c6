package mqgate.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.Map;
import java.util.stream.Collectors;

/** One scrape. The Rust tests check the format with a real parser. */
public final class Metrics {
    private Metrics() {
    }

    /** By each sample's name and labels, as they are written. */
    public static Map<String, Double> of(Gateway gateway) throws IOException {
        URI address = URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + "/metrics");
        try (InputStream body = address.toURL().openStream()) {
            return new String(body.readAllBytes(), UTF_8).lines().filter(line -> !line.startsWith("#"))
                    .collect(Collectors.toMap(line -> line.substring(0, line.lastIndexOf(' ')),
                            line -> Double.valueOf(line.substring(line.lastIndexOf(' ')))));
        }
    }
}
