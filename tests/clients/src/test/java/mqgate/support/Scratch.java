package mqgate.support;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Directories for servers, inside the working directory, which Maven keeps under its own output. */
public final class Scratch {
    private Scratch() {
    }

    public static Path create(String prefix) throws IOException {
        return Files.createTempDirectory(Path.of("").toAbsolutePath(), prefix + "-");
    }

    public static void delete(Path path) {
        File[] entries = path.toFile().listFiles();
        for (File entry : entries == null ? new File[0] : entries) {
            delete(entry.toPath());
        }
        path.toFile().delete();
    }
}
