package dev.ratelimit;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfiguration;

/** Holds the import table of docs/architecture.md. */
class ArchitectureTest {

    private static final JavaClasses MAIN = new ClassFileImporter().importPath("target/classes");

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        ''          | ''                                       | io.micrometer.context reactor org.reactivestreams org.springframework.core.task
        budget      | ''                                       | ''
        usage       | budget                                   | ''
            learning    | budget                                   | ''
        provider    | budget learning                          | tools.jackson org.brotli
        resilience  | budget                                   | io.github.resilience4j org.slf4j
        admission   | budget usage learning resilience         | io.github.resilience4j org.slf4j
        retry       | ''                                       | org.springframework.retry
        call        | budget usage provider learning admission retry | org.slf4j io.micrometer.context org.springframework.transaction org.springframework.util org.springframework.context.i18n org.springframework.web.context.request
        spring      | provider admission call retry            | org.springframework.http org.springframework.web org.springframework.core org.springframework.util jakarta.servlet io.netty reactor org.reactivestreams org.apache.hc org.eclipse.jetty org.aopalliance org.springframework.aop org.springframework.beans org.springframework.scheduling
        webclient   | provider admission call retry spring     | org.springframework.http org.springframework.web org.springframework.core org.springframework.util reactor org.reactivestreams
        restclient  | provider admission call retry spring     | org.springframework.http org.springframework.web org.springframework.util org.springframework.beans org.springframework.aop org.apache.hc
        okhttp      | provider admission call retry spring     | okhttp3 okio
        anthropic   | provider admission call retry spring     | com.anthropic okhttp3 org.springframework.util
        langchain4j | call webclient                           | dev.langchain4j org.springframework.http org.springframework.web org.springframework.core org.springframework.util reactor org.reactivestreams
            google      | provider call spring okhttp              | org.slf4j com.google okhttp3 org.springframework.beans org.springframework.util
            bedrock     | budget provider call retry spring        | org.slf4j software.amazon reactor org.reactivestreams tools.jackson org.springframework.aop org.springframework.util
            redis       | budget usage admission                   | io.lettuce org.springframework.data.redis org.springframework.core org.springframework.context reactor tools.jackson org.slf4j
        observation | budget usage provider resilience admission call batch | io.micrometer org.springframework.boot.actuate.endpoint org.springframework.boot.health.contributor org.slf4j org.springframework.util org.springframework.aot org.springframework.beans org.springframework.http org.springframework.web reactor
        poll        | provider admission spring                | org.springframework.http org.springframework.web org.springframework.util reactor
        testkit     | ''                                       | com.github.tomakehurst tools.jackson
        """)
    void importsOnlyWhatItMay(String name, String own, String libraries) {
        String base = "dev.ratelimit";
        String[] self = name.isEmpty() ? new String[] {base} : packages(name).toArray(String[]::new);
        String[] allowed = Stream.of(
                        Stream.of(self),
                        Stream.of(base, "java..", "javax..", "org.jspecify..", ""),
                        Stream.of(own.split(" ")).flatMap(ArchitectureTest::packages),
                        Stream.of(libraries.split(" ")).map(each -> each + ".."))
                .flatMap(Function.identity())
                .filter(each -> !each.equals("..") && !each.matches(".*[^.]\\."))
                .toArray(String[]::new);
        classes()
                .that()
                .resideInAnyPackage(self)
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(allowed)
                .check(MAIN);
    }

    /** A part of the starter has its API in one package, and the rest in one of the same name under {@code internal}. */
    private static Stream<String> packages(String name) {
        return Stream.of("dev.ratelimit." + name, "dev.ratelimit.internal." + name);
    }

    @Test
    void everyPublicTypeOutsideInternalIsInTheDocs() throws IOException {
        String api = Files.readString(Path.of("../docs/architecture.md"));
        assertThat(MAIN.stream()
                        .filter(type ->
                                type.isTopLevelClass() && type.getModifiers().contains(JavaModifier.PUBLIC))
                        .filter(type -> !type.getPackageName().matches("dev.ratelimit(.internal.*|.autoconfigure)?"))
                        .map(JavaClass::getSimpleName))
                .isNotEmpty()
                .allMatch(name -> api.contains("`" + name + "`") || api.contains("`" + name + "."));
    }

    @Test
    void aTypeIsPublicOnlyForTheDocsOrForAnotherPackage() throws IOException {
        String api = Files.readString(Path.of("../docs/architecture.md"));
        assertThat(MAIN.stream()
                        .filter(type ->
                                type.isTopLevelClass() && type.getModifiers().contains(JavaModifier.PUBLIC))
                        .filter(type -> !type.getPackageName().equals("dev.ratelimit")
                                && !type.isAnnotatedWith(AutoConfiguration.class))
                        .filter(type -> type.getDirectDependenciesToSelf().stream()
                                .allMatch(
                                        use -> use.getOriginClass().getPackage().equals(type.getPackage())))
                        .map(JavaClass::getSimpleName))
                .isNotEmpty()
                .allMatch(name -> api.contains("`" + name + "`"));
    }

    @Test
    void packagesFormNoCycleAndEachStatesItsJob() {
        slices().matching("dev.ratelimit.internal.(*)..")
                .should()
                .beFreeOfCycles()
                .check(MAIN);
        slices().matching("dev.ratelimit.(*)").should().beFreeOfCycles().check(MAIN);
        assertThat(MAIN.stream().map(JavaClass::getPackage).distinct())
                .allMatch(each -> each.isAnnotatedWith(NullMarked.class));
    }

    @ParameterizedTest
    @ValueSource(strings = {"admission", "learning", "resilience", "redis"})
    void theClassesOfTheCoreDependOneWayAndKeepTheirStatePrivate(String name) {
        String own = "dev.ratelimit.internal." + name;
        slices().assignedFrom(new SliceAssignment() {
                    @Override
                    public SliceIdentifier getIdentifierOf(JavaClass type) {
                        return type.getPackageName().equals(own)
                                ? SliceIdentifier.of(type.getName().split("\\$", 2)[0])
                                : SliceIdentifier.ignore();
                    }

                    @Override
                    public String getDescription() {
                        return "files";
                    }
                })
                .should()
                .beFreeOfCycles()
                .check(MAIN);
        assertThat(MAIN.stream()
                        .filter(type ->
                                type.isTopLevelClass() && type.getPackageName().equals(own))
                        .flatMap(type -> type.getFields().stream()))
                .allMatch(field -> field.getModifiers().contains(JavaModifier.PRIVATE)
                        || field.getModifiers().contains(JavaModifier.FINAL));
    }
}
