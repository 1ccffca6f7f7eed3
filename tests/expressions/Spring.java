import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Array;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.springframework.expression.*;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;

/** Reads an expression in base64 from each line, and prints its value as JSON, or "error". The first gives the names. */
public class Spring {
  /** The conversions that Orca registers. */
  public static class Functions {
    public static Integer toInt(String text) { return Integer.valueOf(text); }
    public static Float toFloat(String text) { return Float.valueOf(text); }
    public static Boolean toBoolean(String text) { return Boolean.valueOf(text); }
    public static String alphanumerical(String text) { return text.replaceAll("[^A-Za-z0-9]", ""); }
    public static String toBase64(String text) {
      return Base64.getEncoder().encodeToString(text.getBytes(StandardCharsets.UTF_8));
    }
  }

  static class MapEntries implements PropertyAccessor {
    public Class<?>[] getSpecificTargetClasses() { return new Class<?>[] {Map.class}; }
    public boolean canRead(EvaluationContext c, Object map, String key) { return ((Map<?, ?>) map).containsKey(key); }
    public TypedValue read(EvaluationContext c, Object map, String key) { return new TypedValue(((Map<?, ?>) map).get(key)); }
    public boolean canWrite(EvaluationContext c, Object map, String key) { return false; }
    public void write(EvaluationContext c, Object map, String key, Object value) {}
  }

  static String json(Object value) {
    if (value == null || value instanceof Boolean || value instanceof Number) return String.valueOf(value);
    StringJoiner parts = value instanceof Map ? new StringJoiner(",", "{", "}") : new StringJoiner(",", "[", "]");
    if (value instanceof Map<?, ?> map) {
      map.forEach((key, each) -> parts.add(json(String.valueOf(key)) + ":" + json(each)));
    } else if (value instanceof Collection<?> items) {
      items.forEach(each -> parts.add(json(each)));
    } else if (value.getClass().isArray()) {
      for (int place = 0; place < Array.getLength(value); place++) parts.add(json(Array.get(value, place)));
    } else {
      StringBuilder text = new StringBuilder("\"");
      value.toString().chars().forEach(unit -> text.append(String.format("\\u%04x", unit)));
      return text + "\"";
    }
    return parts.toString();
  }

  public static void main(String[] arguments) throws Exception {
    SpelExpressionParser parser = new SpelExpressionParser();
    Object names = null;
    for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
      String source = new String(Base64.getDecoder().decode(line), StandardCharsets.UTF_8);
      StandardEvaluationContext context = new StandardEvaluationContext(names);
      context.addPropertyAccessor(new MapEntries());
      for (var function : Functions.class.getDeclaredMethods()) context.registerFunction(function.getName(), function);
      if (names == null) {
        names = parser.parseExpression(source).getValue(context);
        continue;
      }
      try {
        System.out.println(json(parser.parseExpression(source).getValue(context)));
      } catch (RuntimeException | IllegalAccessError error) {
        System.out.println("error");
      }
    }
  }
}
