package firesteel.agent;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Puts these lines at the start of an instance method, and changes nothing else:
 *
 * <pre>
 * Result result = Handler.method(this, arguments, fields);
 * if (result != null) return result;
 * </pre>
 */
final class Prologue extends ClassVisitor {
  private final Type owner;
  private final String signature;
  private final String handler;
  private final Type receiver;
  private final List<String> fields;
  private final Map<String, Type> fieldTypes = new HashMap<>();
  private boolean isInserted = false;

  private Prologue(
      ClassWriter writer,
      Type owner,
      String signature,
      String handler,
      String receiver,
      List<String> fields) {
    super(Opcodes.ASM9, writer);
    this.owner = owner;
    this.signature = signature;
    this.handler = handler.replace('.', '/');
    this.receiver = Type.getObjectType(receiver.replace('.', '/'));
    this.fields = fields;
  }

  /** Throws if the class lacks the method or one of the fields. */
  static byte[] insert(
      byte[] code, String signature, String handler, String receiver, List<String> fields) {
    ClassReader reader = new ClassReader(code);
    ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
    Type owner = Type.getObjectType(reader.getClassName());
    Prologue prologue = new Prologue(writer, owner, signature, handler, receiver, fields);
    reader.accept(prologue, 0);
    if (!prologue.isInserted) {
      throw new IllegalStateException(
          owner.getClassName() + " is not as in any Spark that the agent knows");
    }
    return writer.toByteArray();
  }

  /** ASM visits all fields before the first method. */
  @Override
  public FieldVisitor visitField(
      int access, String name, String descriptor, String generics, Object value) {
    fieldTypes.put(name, Type.getType(descriptor));
    return super.visitField(access, name, descriptor, generics, value);
  }

  @Override
  public MethodVisitor visitMethod(
      int access, String name, String descriptor, String generics, String[] exceptions) {
    MethodVisitor code = super.visitMethod(access, name, descriptor, generics, exceptions);
    if (!signature.equals(name + descriptor) || !fieldTypes.keySet().containsAll(fields)) {
      return code;
    }
    return new MethodVisitor(api, code) {
      @Override
      public void visitCode() {
        super.visitCode();
        Type result = Type.getReturnType(descriptor);
        callHandler(code, name, Type.getArgumentTypes(descriptor), boxed(result));
        returnUnlessNull(code, result);
        isInserted = true;
      }
    };
  }

  private void callHandler(MethodVisitor code, String name, Type[] arguments, Type result) {
    List<Type> parameters = new ArrayList<>(Arrays.asList(arguments));
    parameters.add(0, receiver);
    int slot = 0;
    for (Type parameter : parameters) {
      code.visitVarInsn(parameter.getOpcode(Opcodes.ILOAD), slot);
      slot += parameter.getSize();
    }
    for (String field : fields) {
      Type type = fieldTypes.get(field);
      code.visitVarInsn(Opcodes.ALOAD, 0);
      code.visitFieldInsn(Opcodes.GETFIELD, owner.getInternalName(), field, type.getDescriptor());
      parameters.add(type);
    }
    String descriptor = Type.getMethodDescriptor(result, parameters.toArray(new Type[0]));
    code.visitMethodInsn(Opcodes.INVOKESTATIC, handler, name, descriptor, false);
  }

  private static void returnUnlessNull(MethodVisitor code, Type result) {
    String box = boxed(result).getInternalName();
    Label stock = new Label();
    code.visitInsn(Opcodes.DUP);
    code.visitJumpInsn(Opcodes.IFNULL, stock);
    if (!boxed(result).equals(result) && !result.equals(Type.VOID_TYPE)) {
      String unbox = result.getClassName() + "Value";
      code.visitMethodInsn(
          Opcodes.INVOKEVIRTUAL, box, unbox, Type.getMethodDescriptor(result), false);
    }
    code.visitInsn(result.getOpcode(Opcodes.IRETURN));
    code.visitLabel(stock);
    // The locals are untouched, so the method's own frames stay valid after this one.
    code.visitFrame(Opcodes.F_SAME1, 0, null, 1, new Object[] {box});
    code.visitInsn(Opcodes.POP);
  }

  /** MLlib's methods return objects, numbers of these types, or nothing. */
  private static Type boxed(Type type) {
    switch (type.getSort()) {
      case Type.VOID:
        return Type.getType(Boolean.class);
      case Type.INT:
        return Type.getType(Integer.class);
      case Type.LONG:
        return Type.getType(Long.class);
      case Type.DOUBLE:
        return Type.getType(Double.class);
      default:
        return type;
    }
  }
}
